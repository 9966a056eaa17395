#pragma once

// The forward pass of a group or instance norm whose sets lie in one run and fit in a thread
// group's registers: x is read once.

#include <cuactor/kernels/common/cuda/register_tile.cuh>
#include <cuactor/kernels/common/reduction.hpp>
#include <cuactor/kernels/norm/cuda/operands.cuh>

namespace cuactor::detail {

template <class T, int turns>
__device__ __forceinline__ void normalise_held_set(const NormOperands<T>& operands,
                                                   std::int64_t set,
                                                   const ThreadGroup& thread_group) {
  using Real = Accumulator<T>;
  const NormProblem& problem = operands.problem;
  const int size = static_cast<int>(problem.set_size());
  const std::int64_t start = set * size;

  RegisterTile<T, turns> x(thread_group, size);
  const auto packs = x.fetch(operands.tensor(NormSlot::x) + start);
  const std::int64_t first = (set % problem.groups) * problem.depth;
  const Real pivot = operands.pivot_at(start);
  x.take(packs);

  Real level = 0;
  x.for_each([&](Real& value) { level += value -= pivot; });
  level = x.reduce(level, Sum{}) / static_cast<Real>(size);
  Real squares = 0;
  x.for_each([&](Real& value) {
    value -= level;
    squares += value * value;
  });
  const Real inverse =
      operands.inverse_deviation(x.reduce(squares, Sum{}) / static_cast<Real>(size));
  if (thread_group.leads()) {
    operands.save(set, pivot + level, inverse);
  }

  if (problem.positions == 1) {
    x.for_each_pack([&](auto& values, int at) {
      static_for<full_width<T>>([&](int component) { values[component] *= inverse; });
      operands.scale_across(values, first + at, true, full_width<T>);
      operands.bias_across(values, first + at, true, full_width<T>);
    });
  } else if (problem.depth == 1) {
    const Real gain = inverse * operands.scale(first);
    const Real bias = operands.bias(first);
    x.for_each([&](Real& value) { value = (value * gain) + bias; });
  } else {
    x.for_each_pack([&](auto& values, int at) {
      const std::int64_t channel = first + (at / static_cast<int>(problem.positions));
      const Real gain = inverse * operands.scale(channel);
      const Real bias = operands.bias(channel);
      static_for<full_width<T>>(
          [&](int component) { values[component] = (values[component] * gain) + bias; });
    });
  }
  x.store(operands.tensor(NormSlot::y) + start);
}

/// It does not prefetch: unlike softmax, it was slower for it.
template <class T, int turns>
__global__ void __launch_bounds__(most_register_tile_threads, 2)
    normalise_held(const __grid_constant__ NormOperands<T> operands, ThreadGrouping grouping,
                   int /*ahead*/) {
  follow_earlier_kernels();
  ThreadGroup::for_each_job(grouping, [&](std::int64_t set, const ThreadGroup& thread_group) {
    normalise_held_set<T, turns>(operands, set, thread_group);
  });
}

}  // namespace cuactor::detail
