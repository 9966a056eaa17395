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

  /// Computes vector number `index`. All is read first, so an input may be y.
  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    const std::uint32_t first = static_cast<std::uint32_t>(index) * width;
    const auto leading = operands.inputs[0].template load<First, width>(first);
    PackedVector<T, width> others[arity]{};
    static_for<arity - 1>([&](int other) {
      others[other] = operands.inputs[other + 1].template load<T, width>(first);
    });

    Value inputs[arity][width];
    operands.inputs[0].template unpack<First, width>(leading, inputs[0]);
    static_for<arity - 1>([&](int other) {
      operands.inputs[other + 1].template unpack<T, width>(others[other], inputs[other + 1]);
    });
    Value results[width]{};
    formula.apply_unrolled<RowsOf<signature, cost>>(inputs, results);
    if constexpr (std::is_same_v<Output, std::int32_t>) {
      static_for<width>(
          [&](int component) { results[component] = wrapped_to(DType::i32, results[component]); });
    }
    operands.y.template store<Output, width>(first, results);
  }

  VectorOperands operands;
  Formula formula;
};

}  // namespace cuactor::detail::elementwise
