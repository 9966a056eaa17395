#pragma once

// How a chain's kernel finds a link's formula. `Formula::apply` compares the key with one row after
// another. Over the whole table that is dozens of jumps through 200 KB of code, which cost a GPU
// far more than the formula does. So this first narrows the choice down to a few rows.

#include <cuactor/kernels/elementwise/apply.hpp>
#include <cuactor/kernels/fusion/chain_limits.hpp>

namespace cuactor::detail::chain {

/// A thread's share of one value. All are computed and kept in f32.
using Vector = float[width];

template <int first, int end>
struct RowsWithKeys {
  template <class R>
  static constexpr bool has = R::key >= first && R::key < end;
};

/// For a formula whose key is from `first` to before `end`. It halves that range.
template <int first, int end>
CUACTOR_HOST_DEVICE void apply_by_key(const elementwise::Formula& formula,
                                      const Vector (&operands)[2], Vector& result) {
  constexpr int most_compared = 4;
  constexpr int middle = (first + end) / 2;
  if constexpr (end - first <= most_compared) {
    formula.apply_unrolled<RowsWithKeys<first, end>>(operands, result);
  } else if (formula.key < middle) {
    apply_by_key<first, middle>(formula, operands, result);
  } else {
    apply_by_key<middle, end>(formula, operands, result);
  }
}

/// The activations in `common` are chosen once for the vector, and the others for each element.
template <Activation... common>
CUACTOR_HOST_DEVICE void apply_activation(const ActivationFunction& function, const Vector& x,
                                          Vector& result) {
  const auto apply_as = [&](Activation kind) {
    ActivationFunction known = function;
    known.kind = kind;
    static_for<width>([&](int at) { result[at] = activate(known, x[at]); });
    return true;
  };
  if (!((function.kind == common && apply_as(common)) || ...)) {
    apply_as(function.kind);
  }
}

/// For a unary or binary operation, or an activation.
CUACTOR_HOST_DEVICE inline void apply_formula(const elementwise::Formula& formula,
                                              const Vector (&operands)[2], Vector& result) {
  using elementwise::key_of;
  using elementwise::Signature;
  constexpr int sum = key_of(BinaryOp::add);
  constexpr int product = key_of(BinaryOp::multiply);
  constexpr int activation = key_of(Signature::activation);
  static_assert(static_cast<int>(Signature::unary) < 2 && static_cast<int>(Signature::binary) < 2);

  if (formula.key == sum) {
    apply_by_key<sum, sum + 1>(formula, operands, result);
  } else if (formula.key == product) {
    apply_by_key<product, product + 1>(formula, operands, result);
  } else if (formula.key == activation) {
    using enum Activation;
    apply_activation<relu, leaky_relu, clip, hard_sigmoid, sigmoid, tanh, swish, gelu>(
        formula.activation, operands[0], result);
  } else {
    apply_by_key<0, 2 * elementwise::most_codes>(formula, operands, result);
  }
}

}  // namespace cuactor::detail::chain
