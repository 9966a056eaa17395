#pragma once

// dx of a layer or RMS norm whose rows are short enough to stay in the cache. A thread group takes
// a row's sums and then writes its dx, so that memory delivers x and dy once.

#include <array>

#include <cuactor/kernels/common/cuda/register_tile.cuh>
#include <cuactor/kernels/common/reduction.hpp>
#include <cuactor/kernels/norm/cuda/operands.cuh>

namespace cuactor::detail {

/// Rows must be whole packs. A thread writes only what it alone reads, so dx may be an input.
template <class T>
__global__ void __launch_bounds__(most_register_tile_threads, 2)
    differentiate_rows(const __grid_constant__ NormOperands<T> operands, ThreadGrouping grouping,
                       int /*ahead*/) {
  using Real = Accumulator<T>;
  using Widened = typename Pack<T>::Widened;
  constexpr int width = full_width<T>;
  const auto size = static_cast<int>(operands.problem.depth);
  follow_earlier_kernels();
  ThreadGroup::for_each_job(grouping, [&](std::int64_t job, const ThreadGroup& thread_group) {
    // The sums for dscale and dbias have left the last rows in the cache.
    const std::int64_t row = grouping.jobs - 1 - job;
    const T* x = operands.tensor(NormSlot::x) + (row * size);
    const T* dy = operands.tensor(NormSlot::dy) + (row * size);
    const Real mean = operands.given_mean(row);
    const Real inverse = operands.given_inverse_deviation(row);
    // Calls `function(the index of the pack's first element, normalised x, dy * scale)`.
    const auto for_each_pack = [&](const auto& function) {
      thread_group.share_loads<2>(
          size / width,
          [&](int pack) {
            return std::array{Pack<T>::load(x + (pack * width)),
                              Pack<T>::load(dy + (pack * width))};
          },
          [&](int pack, const std::array<Pack<T>, 2>& loaded) {
            Widened normalised = loaded[0].widened();
            Widened gradient = loaded[1].widened();
            operands.scale_across(gradient, pack * width, true, width);
            static_for<width>([&](int component) {
              normalised[component] = (normalised[component] - mean) * inverse;
            });
            function(pack * width, normalised, gradient);
          });
    };

    Real plain = 0;
    Real weighted = 0;
    for_each_pack([&](int /*first*/, const Widened& normalised, const Widened& gradient) {
      static_for<width>([&](int component) {
        plain += gradient[component];
        weighted += gradient[component] * normalised[component];
      });
    });
    const auto count = static_cast<Real>(size);
    const Real level = operands.problem.centred ? thread_group.reduce(plain, Sum{}) / count : 0;
    const Real slope = thread_group.reduce(weighted, Sum{}) / count;

    T* dx = operands.tensor(NormSlot::dx) + (row * size);
    for_each_pack([&](int first, const Widened& normalised, Widened& gradient) {
      static_for<width>([&](int component) {
        gradient[component] =
            (gradient[component] - (level + (normalised[component] * slope))) * inverse;
      });
      Pack<T>::store(dx + first, gradient);
    });
  });
}

}  // namespace cuactor::detail
