#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/common/stored_type.hpp>

namespace cuactor::detail {

/// What both backends do to one element or column. The tensors are x, coordinates and count. An
/// element's number is its place in row-major order. It can be passed to a CUDA kernel.
struct NonZeroProblem {
  static NonZeroProblem of(const Arguments& arguments);

  /// Tests several elements, so that a GPU waits for their loads together.
  template <std::size_t batch>
  [[nodiscard]] CUACTOR_HOST_DEVICE std::array<bool, batch> are_non_zero(
      std::array<std::int64_t, batch> numbers) const {
    static_for<batch>([&](int which) { numbers[which] = elements.at(numbers[which])[1]; });
    std::array<bool, batch> found{};
    const auto test = [&](const auto* stored) {
      static_for<batch>(
          [&](int which) { found[which] = convert<Boolean>(stored[numbers[which]]); });
    };
    if (floating) {
      visit_stored<double>(dtype, x, test);
    } else {
      visit_stored<std::int64_t>(dtype, x, test);
    }
    return found;
  }

  /// Writes an element's coordinates, if there is such a column.
  CUACTOR_HOST_DEVICE void write(std::int64_t column, std::int64_t number) const {
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (std::size_t axis = 0; column < capacity && axis < rank; ++axis) {
      const std::int64_t coordinate = axis + 1 < rank ? number / spans[axis] : number;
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
  void* x;
  DType dtype;
  bool floating;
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
