#pragma once

// A block takes a tile of rows through one share of their keys, with an online softmax.

#include <cuactor/kernels/attention/cuda/flash_softmax.cuh>

namespace cuactor::detail::attention::flash {

template <class T, int width>
using ForwardRoom = Room<T, width, 1>;

/// The block's share of `all`, in whole tiles. It follows the length, not the capacity.
__device__ inline Range share_of(Range all) {
  if (gridDim.y == 1) {
    return all;
  }
  const unsigned span = tile_rows * gridDim.y;
  const auto each = static_cast<int>((all.end - all.begin + span - 1) / span) * tile_rows;
  const int begin = all.begin + (static_cast<int>(blockIdx.y) * each);
  return {begin, std::min(begin + each, all.end)};
}

/// Writes the statistics, and the sums of one of several shares.
template <class T, int width>
__device__ void save_rows(const Job<T, false>& job, OnlineSoftmax<T, width>& softmax,
                          const KeyShares& shares) {
  const auto share = static_cast<int>(blockIdx.y);
  static_for<2>([&](int half) {
    const int row = job.first + own_row(half);
    if (row >= job.capacity()) {
      return;
    }
    if (own_column() == 0) {
      save_statistics(shares, job.query(row), share, softmax.largest[half], softmax.total[half]);
    }
    if (shares.count > 1) {
      softmax.sums.store_row(half, saved_row<float>(shares, job.query(row), share),
                             job.p.value_size);
    }
  });
}

template <class T, int width>
__global__ void __launch_bounds__(threads, width <= 64 && !is_f32<T> ? 4 : 2)
    forward(const __grid_constant__ FlashProblem p, const __grid_constant__ KeyShares shares) {
  if constexpr (has_tensor_core_code) {
    // Without lengths, the block can find its work while the kernel before it still runs.
    if (p.has_lengths) {
      follow_earlier_kernels();
    }
    auto& room = shared_room<ForwardRoom<T, width>>();
    const Job<T, false> job(p);
    const Range keys = share_of(job.tiled_partners());
    follow_earlier_kernels();
    room.own[0].start_loading(job.first, job.live, p.head_size, job.query_rows(p.q));

    // Only f16 and bf16 have registers to spare for it.
    [[maybe_unused]] uint4 q[Tile<T, width>::steps]{};
    OnlineSoftmax<T, width> softmax;
    const auto fetch = [&](int first, int stage) { room.fetch(job, first, stage); };
    const auto settle = [&](int stage) { room.bias(p, stage).settle(p); };
    for_each_tile(keys, fetch, settle, [&](int first, int stage) {
      if (!is_f32<T> && first == keys.begin) {
        static_for<Tile<T, width>::steps>([&](int step) { q[step] = room.own[0].operand(step); });
      }
      const BiasTile<T> bias = room.bias(p, stage);
      if (!job.warp_has_work() || (p.boolean_mask.data != nullptr && bias.hides_all())) {
        return;
      }
      const auto& given = room.stages[stage];
      Scores weights;
      if constexpr (is_f32<T>) {
        weights = given.tiles[0].dots_with(room.own[0]);
      } else {
        weights = given.tiles[0].dots([&](int step) { return q[step]; });
      }
      softmax.weigh(weights, make_scores(weights, job, first, bias));
      if (p.least_kept != 0) {
        weights.for_each([&](int half, int column, float& weight) {
          weight = given.kept.template keeps<false>(half, column) ? weight : 0;
        });
      }
      given.tiles[1].add_weighted(softmax.sums, weights);
    });

    softmax.finish(p.kept_scale);
    if (shares.statistics.data != nullptr) {
      save_rows(job, softmax, shares);
    }
    if (shares.count == 1) {
      room.own[0].store(softmax.sums, job.first, job.capacity(), p.value_size, job.query_rows(p.y));
    }
  }
}

}  // namespace cuactor::detail::attention::flash
