#pragma once

// A block takes a tile of rows through one share of their keys, with an online softmax.

#include <cuactor/kernels/attention/cuda/flash_scores.cuh>
#include <cuactor/kernels/attention/cuda/own_kernels.hpp>

namespace cuactor::detail::attention::flash {

template <class T, int width>
using ForwardRoom = Room<T, width, 1>;

/// The softmax of a thread's two rows over the keys so far, and the weighted sums of their values.
template <int width>
struct OnlineSoftmax {
  /// Turns a tile of scores into weights, and brings the sums to the new maximum.
  __device__ void weigh(Scores& scores) {
    float top[2]{largest[0], largest[1]};
    scores.for_each([&](int half, int, float score) { top[half] = fmaxf(top[half], score); });
    float shift[2];
    float fade[2];
    static_for<2>([&](int half) {
      top[half] = across_quad(top[half], [](float a, float b) { return fmaxf(a, b); });
      shift[half] = shift_for(top[half]);
      fade[half] = fast_exp(largest[half] - shift[half]);
      largest[half] = top[half];
      total[half] *= fade[half];
    });
    sums.for_each([&](int half, int, float& sum) { sum *= fade[half]; });
    scores.for_each([&](int half, int, float& score) {
      score = fast_exp(score - shift[half]);
      total[half] += score;
    });
  }

  /// Divides the sums by the total, and multiplies them by `scale`.
  __device__ void finish(float scale) {
    float factor[2];
    static_for<2>([&](int half) {
      total[half] = across_quad(total[half], [](float a, float b) { return a + b; });
      factor[half] = __fdividef(scale, total[half]);
    });
    sums.for_each(
        [&](int half, int, float& sum) { sum = total[half] == 0 ? 0 : sum * factor[half]; });
  }

  Fragment<width> sums{};
  float largest[2]{hidden<float>, hidden<float>};
  /// Of this thread's columns alone, until `finish`.
  float total[2]{};
};

/// The block's share of `all`, in whole tiles. It follows the length, not the capacity.
__device__ inline Range share_of(Range all) {
  const unsigned span = tile_rows * gridDim.y;
  const auto each = static_cast<int>((all.end - all.begin + span - 1) / span) * tile_rows;
  const int begin = all.begin + (static_cast<int>(blockIdx.y) * each);
  return {begin, std::min(begin + each, all.end)};
}

/// Writes what is f32: the statistics, and the sums of a share or of a request in f32.
template <class T, int width>
__device__ void save_rows(const Job<T, false>& job, OnlineSoftmax<width>& softmax,
                          const KeyShares& shares) {
  static_for<2>([&](int half) {
    const int row = job.first + own_row(half);
    if (row >= job.capacity()) {
      return;
    }
    const Query query = job.query(row);
    const std::int64_t place = (query.head * shares.count) + blockIdx.y;
    if (shares.statistics.data != nullptr && own_column() == 0) {
      float* saved = static_cast<float*>(shares.statistics.data) +
                     shares.statistics.at(query.batch, place, query.position);
      if (shares.count == 1) {
        *saved = softmax.largest[half] + logf(softmax.total[half]);
      } else {
        *reinterpret_cast<float2*>(saved) = {softmax.largest[half], softmax.total[half]};
      }
    }
    if (shares.y.dtype != DType::f32) {
      return;
    }
    float* y = static_cast<float*>(shares.y.data) + shares.y.at(query.batch, place, query.position);
    static_for<width / piece>([&](int block) {
      if (const int column = block * piece; column < shares.y.columns()) {
        *reinterpret_cast<float2*>(y + column + own_column()) = {softmax.sums(half, column),
                                                                 softmax.sums(half, column + 1)};
      }
    });
  });
}

template <class T, int width>
__global__ void __launch_bounds__(threads, width <= 64 && !is_f32<T> ? 4 : 2)
    forward(const __grid_constant__ FlashProblem p, const __grid_constant__ KeyShares shares) {
  if constexpr (has_tensor_core_code) {
    follow_earlier_kernels();
    auto& room = ForwardRoom<T, width>::of_block();
    const Job<T, false> job(p);
    const Range keys = share_of(job.tiled_partners());
    room.own[0].start_loading(job.first, job.live, p.q.columns(), job.query_rows(p.q));

    // Only f16 and bf16 have registers to spare for it.
    [[maybe_unused]] uint4 q[Tile<T, width>::steps]{};
    OnlineSoftmax<width> softmax;
    const auto fetch = [&](int first, int stage) { room.fetch(job, first, stage); };
    for_each_tile(keys, fetch, [&](int first, int stage) {
      if (!job.warp_has_work()) {
        return;
      }
      const auto& given = room.stages[stage];
      Scores weights;
      if constexpr (is_f32<T>) {
        weights = given.tiles[0].dots_with(room.own[0]);
      } else {
        if (first == keys.begin) {
          static_for<Tile<T, width>::steps>([&](int step) { q[step] = room.own[0].operand(step); });
        }
        weights = given.tiles[0].dots([&](int step) { return q[step]; });
      }
      make_scores(weights, job, first, room.bias(p, stage));
      softmax.weigh(weights);
      if (p.least_kept != 0) {
        weights.for_each([&](int half, int column, float& weight) {
          weight = given.kept.template keeps<false>(half, column) ? weight : 0;
        });
      }
      given.tiles[1].add_weighted(softmax.sums, weights);
    });

    softmax.finish(p.kept_scale);
    save_rows(job, softmax, shares);
    if constexpr (!is_f32<T>) {
      if (shares.count == 1) {
        room.own[0].store(softmax.sums, job.first, job.capacity(), p.y.columns(),
                          job.query_rows(p.y));
      }
    }
  }
}

}  // namespace cuactor::detail::attention::flash
