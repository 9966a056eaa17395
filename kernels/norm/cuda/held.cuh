#pragma once

// The forward pass for sets that lie in one run and fit in a thread group's registers: x is read
// once.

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
  const std::int64_t first = problem.groups == 1 ? 0 : (set % problem.groups) * problem.depth;
  const T* scales = operands.tensor(NormSlot::scale);
  const T* biases = operands.tensor(NormSlot::bias);
  // With one turn there are registers to spare, and the latency of each load counts.
  typename RegisterTile<T, turns>::Packs factors, shifts;
  const auto fetch = [&](auto& to, const T* from, bool now) {
    if (now && from != nullptr && problem.positions == 1) {
      to = x.fetch(from + first);
    }
  };
  fetch(factors, scales, turns == 1);
  fetch(shifts, biases, turns == 1);
  Real pivot = 0;
  if (const T* residual = operands.tensor(NormSlot::residual)) {
    const auto terms = x.fetch(residual + start);
    pivot = operands.pivot_at(start);
    x.take(packs);
    x.combine(terms, [](Real value, Real term) { return NormOperands<T>::added(value, term); });
  } else {
    pivot = operands.pivot_at(start);
    x.take(packs);
  }
  if (T* sum = operands.tensor(NormSlot::sum)) {
    __syncthreads();  // The sum may overwrite the pivot.
    x.store(sum + start);
  }

  Real level = 0;
  if (problem.centred) {
    x.for_each([&](Real& value) { level += value -= pivot; });
    level = x.reduce(level, Sum{}) / static_cast<Real>(size);
  }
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
    x.for_each([&](Real& value) { value *= inverse; });
    if (scales != nullptr) {
      fetch(factors, scales, turns > 1);
      x.combine(factors, [](Real value, Real scale) { return value * scale; });
    }
    if (biases != nullptr) {
      fetch(shifts, biases, turns > 1);
      x.combine(shifts, Sum{});
    }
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
