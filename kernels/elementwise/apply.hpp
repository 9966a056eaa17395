#pragma once

// Applies the formula that a run-time value names. The choice is made once for many elements.

#include <cstdint>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/elementwise/table.hpp>

namespace cuactor::detail::elementwise {

/// Says which rows a kernel holds.
struct AllRows {
  template <class R>
  static constexpr bool has = true;
};

template <Signature signature, Cost cost>
struct RowsOf {
  template <class R>
  static constexpr bool has = R::signature == signature && R::cost == cost;
};

/// The part of a request's parameters that chooses the formula. It can be passed to a CUDA kernel.
struct Formula {
  /// Calls `loop(compute)`, where `compute(index)` gives the result for `inputs[0][index]`,
  /// `inputs[1][index]` and so on. The caller has made sure that the row is among `Rows`.
  template <class Value, class Rows, class Inputs, class Loop>
  CUACTOR_HOST_DEVICE void apply(const Inputs& inputs, const Loop& loop) const {
    for_each_row(activation, [&]<class R, class Function>(R /*row*/, const Function& function) {
      if constexpr (R::template computes_in<Value> && Rows::template has<R>) {
        if (key == R::key) {
          loop([&](int index) { return call<Value, R::signature>(function, inputs, index); });
        }
      }
    });
  }

  template <class Value, Signature signature, class Function, class Inputs>
  CUACTOR_HOST_DEVICE static Value call(const Function& function, const Inputs& inputs, int index) {
    if constexpr (arity_of(signature) == 1) {
      return static_cast<Value>(function(inputs[0][index]));
    } else if constexpr (arity_of(signature) == 2) {
      return static_cast<Value>(function(inputs[0][index], inputs[1][index]));
    } else {
      return static_cast<Value>(function(inputs[0][index], inputs[1][index], inputs[2][index]));
    }
  }

  /// The same for a few elements, which a GPU thread keeps in registers.
  template <class Rows, class Value, std::size_t arity, std::size_t width>
  CUACTOR_HOST_DEVICE void apply_unrolled(const Value (&inputs)[arity][width],
                                          Value (&results)[width]) const {
    apply<Value, Rows>(inputs, [&](const auto& compute) {
      static_for<width>([&](int component) { results[component] = compute(component); });
    });
  }

  int key = 0;
  ActivationFunction activation{};
};

}  // namespace cuactor::detail::elementwise
