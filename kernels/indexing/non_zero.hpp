#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include <cuactor/kernels/common/any_element.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>

namespace cuactor::detail {

/// What both backends do to one element or column. The tensors are x, coordinates and count. An
/// element's number is its place in row-major order. It can be passed to a CUDA kernel.
struct NonZeroProblem {
  static NonZeroProblem of(const Arguments& arguments);

  [[nodiscard]] CUACTOR_HOST_DEVICE bool is_non_zero(std::int64_t number) const {
    return x.load<Boolean>(elements.at(number)[1]);
  }

  /// Writes an element's coordinates, if there is such a column.
  CUACTOR_HOST_DEVICE void write(std::int64_t column, std::int64_t number) const {
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (std::size_t axis = 0; column < capacity && axis < rank; ++axis) {
      const std::int64_t coordinate = number / spans[axis];
      at(axis, column) = coordinate;
      number -= coordinate * spans[axis];
    }
  }

  /// For a column that no element takes.
  CUACTOR_HOST_DEVICE void pad(std::int64_t column) const {
    for (std::size_t axis = 0; axis < rank; ++axis) {
      at(axis, column) = fill;
    }
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t& at(std::size_t axis, std::int64_t column) const {
    return coordinates[(static_cast<std::int64_t>(axis) * axis_stride) + (column * column_stride)];
  }

  /// An element's number, and its offset in x.
  OffsetCalculator<2> elements;
  AnyElements x;
  std::int64_t* count;
  std::int64_t* coordinates;
  std::int64_t fill;
  std::size_t rank;
  /// What a step along each axis adds to an element's number.
  std::array<std::int64_t, max_rank> spans{};
  /// Zero if `coordinates` is left out or has no elements.
  std::int64_t capacity = 0;
  std::int64_t axis_stride = 0;
  std::int64_t column_stride = 0;
};

extern const Kernel non_zero_kernel;
Result<std::unique_ptr<Plan>> plan_non_zero_on_cuda(Context& context, const Arguments& arguments);

}  // namespace cuactor::detail
