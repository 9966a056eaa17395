#pragma once

// A block takes one or two tiles of rows through one share of their keys, with an online softmax.
// With two, each key that is read from the L2 cache and from shared memory serves twice the rows.

#include <cuactor/kernels/attention/cuda/flash_softmax.cuh>

namespace cuactor::detail::attention::flash {

template <class T, int width, int tiles>
using ForwardRoom = Room<T, width, tiles, tiles>;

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
template <class T, int width, int tiles>
__device__ void save_rows(const Job<T, false, tiles>& job, int tile,
                          OnlineSoftmax<T, width>& softmax, const KeyShares& shares) {
  const auto share = static_cast<int>(blockIdx.y);
  static_for<2>([&](int half) {
    const int row = job.first_of(tile) + own_row(half);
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

/// As many as the registers allow.
template <class T, int width, int tiles>
inline constexpr int resident_blocks = width > 64 || is_f32<T> ? 2 : (tiles == 1 ? 4 : 3);

template <class T, int width, int tiles>
__global__ void __launch_bounds__(threads, resident_blocks<T, width, tiles>)
    forward(const __grid_constant__ FlashProblem p, const __grid_constant__ KeyShares shares) {
  if constexpr (has_tensor_core_code) {
    // Without lengths, the block can find its work while the kernel before it still runs.
    if (p.has_lengths) {
      follow_earlier_kernels();
    }
    auto& room = shared_room<ForwardRoom<T, width, tiles>>();
    const Job<T, false, tiles> job(p);
    const Range keys = share_of(job.tiled_partners());
    follow_earlier_kernels();
    static_for<tiles>([&](int tile) {
      room.own[tile].start_loading(job.first_of(tile), job.live, p.head_size, job.query_rows(p.q));
    });

    // The others have no registers to spare for it.
    constexpr bool holds_q = !is_f32<T> && tiles == 1;
    [[maybe_unused]] uint4 q[Tile<T, width>::steps]{};
    OnlineSoftmax<T, width> softmax[tiles];
    const auto fetch = [&](int first, int stage) { room.fetch(job, first, stage); };
    const auto settle = [&](int stage) { room.bias(p, stage).settle(p); };
    for_each_tile(keys, fetch, settle, [&](int first, int stage) {
      if (holds_q && first == keys.begin) {
        static_for<Tile<T, width>::steps>([&](int step) { q[step] = room.own[0].operand(step); });
      }
      const BiasTile<T> bias = room.bias(p, stage);
      if (!job.warp_has_work() || (p.boolean_mask.data != nullptr && bias.hides_all())) {
        return;
      }
      const auto& given = room.stages[stage];
      std::array<Scores, tiles> weights;
      if constexpr (holds_q) {
        weights = given.tiles[0].template dots<1>([&](int /*tile*/, int step) { return q[step]; });
      } else {
        weights = given.tiles[0].template dots_with<tiles>(room.own);
      }
      ScoreMap maps[tiles];
      static_for<tiles>([&](int tile) {
        Scores& own = weights[tile];
        const float factor = make_scores<false>(own, p, job.seen[tile], first, bias.part(tile));
        maps[tile] = softmax[tile].admit(own, factor);
      });
      branch_on_dropout<T>(p, [&](auto drops) {
        static_for<tiles>([&](int tile) {
          if (drops) {
            // The compiler would move what both copies have in common back before the branch.
            asm volatile("" : "+f"(maps[tile].factor));
          }
          softmax[tile].weigh(weights[tile], maps[tile]);
          if (drops) {
            weights[tile].for_each([&](int half, int column, float& weight) {
              weight = given.kept[tile].template keeps<false>(half, column) ? weight : 0;
            });
          }
        });
        given.tiles[1].add_weighted(
            [&](int tile) -> Fragment<width>& { return softmax[tile].sums; }, weights);
      });
    });

    static_for<tiles>([&](int tile) {
      softmax[tile].finish(p.kept_scale);
      if (shares.statistics.data != nullptr) {
        save_rows(job, tile, softmax[tile], shares);
      }
      if (shares.count == 1) {
        room.own[tile].store(softmax[tile].sums, job.first_of(tile), job.capacity(), p.value_size,
                             job.query_rows(p.y));
      }
    });
  }
}

}  // namespace cuactor::detail::attention::flash
