#pragma once

// The GPU's fast kernels, for the floating dtypes, i64, i32 and bool. Each holds the rows of one
// signature and cost.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

#include <cuactor/kernels/elementwise/general_job.hpp>
#include <cuactor/kernels/elementwise/problem.hpp>
#include <cuactor/kernels/elementwise/vector_operand.hpp>

namespace cuactor::detail::elementwise {

/// A problem's inputs and y, if y can be stored in whole vectors.
struct VectorOperands {
  static std::optional<VectorOperands> of(const Problem& problem, int width);

  std::array<VectorOperand, most_inputs> inputs;
  VectorOperand y;
};

/// Heavy formulas are bound by arithmetic, so more copies of them would only take time to compile.
/// Integers are computed in 64 bits, of which four fill a thread's share of the registers.
constexpr int vector_width(DType dtype, Signature signature, Cost cost) {
  if (cost == Cost::light && dtypes::floating.contains(dtype)) {
    // With so little to store, 16 bytes a thread would not keep the memory busy.
    return gives_bool(signature) ? 8 : static_cast<int>(vector_bytes / size_of(dtype));
  }
  // Two stores a thread would each fill only half of their sectors.
  return dtype == DType::i64 && arity_of(signature) < 3 && !gives_bool(signature) ? 2 : 4;
}

template <class T, Signature signature, Cost cost>
struct VectorJob {
  static constexpr int width = vector_width(dtype_of<T>, signature, cost);
  static constexpr int arity = arity_of(signature);
  using Value = std::conditional_t<Floating<T>, decltype(widen(T{})), std::int64_t>;
  using First = std::conditional_t<signature == Signature::where, Boolean, T>;
  using Output = std::conditional_t<gives_bool(signature), Boolean, T>;

  /// The vectors that a thread computes. Two integers alone would not repay its fixed cost.
  static constexpr int turns = !Floating<T> && width == 2 ? 2 : 1;

  [[nodiscard]] CUACTOR_HOST_DEVICE std::uint32_t count() const {
    return (vectors + turns - 1) / turns;
  }

  /// Computes every `count`th vector from number `index` on. All is read first, so an input may be
  /// y.
  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    const auto first = [&](int turn) {
      const auto own = static_cast<std::uint32_t>(index);
      const std::uint32_t vector = own + (turn * count());
      // A turn past the end repeats the first.
      return (vector < vectors ? vector : own) * width;
    };
    PackedVector<First, width> leading[turns];
    PackedVector<T, width> others[turns][arity]{};
    static_for<turns>([&](int turn) {
      leading[turn] = operands.inputs[0].template load<First, width>(first(turn));
      static_for<arity - 1>([&](int other) {
        others[turn][other] = operands.inputs[other + 1].template load<T, width>(first(turn));
      });
    });

    Value inputs[arity][turns * width];
    static_for<turns>([&](int turn) {
      operands.inputs[0].template unpack<First, width>(leading[turn], &inputs[0][turn * width]);
      static_for<arity - 1>([&](int other) {
        operands.inputs[other + 1].template unpack<T, width>(others[turn][other],
                                                             &inputs[other + 1][turn * width]);
      });
    });
    Value results[turns * width]{};
    formula.apply_unrolled<RowsOf<signature, cost>>(inputs, results);
    if constexpr (std::is_same_v<Output, std::int32_t>) {
      static_for<turns * width>(
          [&](int component) { results[component] = wrapped_to(DType::i32, results[component]); });
    }
    static_for<turns>([&](int turn) {
      operands.y.template store<Output, width>(first(turn), &results[turn * width]);
    });
  }

  VectorOperands operands;
  Formula formula;
  std::uint32_t vectors;
};

}  // namespace cuactor::detail::elementwise
