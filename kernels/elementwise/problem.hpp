#pragma once

#include <array>
#include <cstddef>
#include <span>

#include <cuactor/kernels/common/map.hpp>
#include <cuactor/kernels/elementwise/apply.hpp>
#include <cuactor/kernels/elementwise/elementwise.hpp>

namespace cuactor::detail::elementwise {

/// A checked request, as the kernels want it.
struct Problem {
  explicit Problem(const Arguments& arguments);

  /// Visits y and then each input, in the order of y's memory.
  [[nodiscard]] OffsetCalculator<most_inputs + 1> offsets() const;

  const RowInfo* row;
  /// The one that the operation runs in.
  DType dtype;
  Formula formula{};
  const TensorView* y;
  /// Null for a number, and past the operation's arity.
  std::array<const TensorView*, most_inputs> inputs{};
  /// Converted to their `number_dtype`.
  std::array<Scalar, most_inputs> numbers{};
};

}  // namespace cuactor::detail::elementwise
