#pragma once

#include <cuactor/kernels/attention/cuda/flash_scores.cuh>
#include <cuactor/kernels/attention/cuda/own_kernels.hpp>

namespace cuactor::detail::attention::flash {

/// What makes a score of each of a thread's two rows into the base-2 logarithm of its weight.
struct ScoreMap {
  float factor;
  float offset[2];
};

/// The softmax of a thread's two rows over the keys so far, and the weighted sums of their values.
template <class T, int width>
struct OnlineSoftmax {
  /// The first step for new scores, which has all the branches. They have yet to be multiplied by
  /// `factor`, which is positive.
  template <int keys>
  __device__ ScoreMap admit(Fragment<keys>& scores, float factor) {
    float top[2]{hidden<float>, hidden<float>};
    scores.for_each([&](int half, int, float score) { top[half] = fmaxf(top[half], score); });
    static_for<2>([&](int half) { top[half] = __fmul_rn(top[half], factor); });
    if (__any_sync(~0U, top[0] > largest[0] + slack || top[1] > largest[1] + slack) != 0) {
      raise_largest(top);
    }
    // One instruction can scale a score and subtract the largest. But that product is not rounded,
    // so a huge score would no longer equal its own maximum.
    float shift[2]{shift_for(largest[0]), shift_for(largest[1])};
    if (is_f32<T> || fmaxf(fabsf(shift[0]), fabsf(shift[1])) > 256) {
      scores.for_each(
          [&](int half, int, float& score) { score = __fmul_rn(score, factor) - shift[half]; });
      factor = 1;
      shift[0] = shift[1] = 0;
    }
    return {factor * log2_e, {shift[0] * -log2_e, shift[1] * -log2_e}};
  }

  /// The second step, which turns the scores into weights.
  template <int keys>
  __device__ void weigh(Fragment<keys>& scores, const ScoreMap& map) {
    scores.for_each([&](int half, int, float& score) {
      score = fast_exp2(fmaf(score, map.factor, map.offset[half]));
      total[half] += score;
    });
  }

  __device__ void add_up_totals() {
    static_for<2>([&](int half) {
      total[half] = across_quad(total[half], [](float a, float b) { return a + b; });
    });
  }

  /// Divides the sums by the total, and multiplies them by `scale`.
  __device__ void finish(float scale) {
    add_up_totals();
    const float factor[2]{__fdividef(scale, total[0]), __fdividef(scale, total[1])};
    sums.for_each(
        [&](int half, int, float& sum) { sum = total[half] == 0 ? 0 : sum * factor[half]; });
  }

  Fragment<width> sums{};
  /// What has a weight of 1: the largest score, or up to `slack` less.
  float largest[2]{hidden<float>, hidden<float>};
  /// Of this thread's columns alone, until `add_up_totals`.
  float total[2]{};

 private:
  /// Weights may exceed 1 a little, so that few tiles need to rescale the sums.
  static constexpr float slack = is_f32<T> ? 0 : 3;

  __device__ void raise_largest(const float (&top)[2]) {
    float fade[2];
    static_for<2>([&](int half) {
      const float raised = fmaxf(
          largest[half], across_quad(top[half], [](float a, float b) { return fmaxf(a, b); }));
      fade[half] = fast_exp(largest[half] - shift_for(raised));
      largest[half] = raised;
      total[half] *= fade[half];
    });
    sums.for_each([&](int half, int, float& sum) { sum *= fade[half]; });
  }
};

/// Writes what `KeyShares::statistics` holds for a query's share, if that is wanted.
__device__ inline void save_statistics(const KeyShares& shares, const Query& query, int share,
                                       float largest, float total) {
  if (shares.statistics.data == nullptr) {
    return;
  }
  float* saved =
      static_cast<float*>(shares.statistics.data) +
      shares.statistics.at(query.batch, (query.head * shares.count) + share, query.position);
  if (shares.count == 1) {
    *saved = largest + logf(total);
  } else {
    *reinterpret_cast<float2*>(saved) = {largest, total};
  }
}

/// The row of `KeyShares::y` for a query's share.
template <class T>
__device__ T* saved_row(const KeyShares& shares, const Query& query, int share) {
  return static_cast<T*>(shares.y.data) +
         shares.y.at(query.batch, (query.head * shares.count) + share, query.position);
}

}  // namespace cuactor::detail::attention::flash
