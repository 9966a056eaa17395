#pragma once

#include <cstdint>
#include <memory>

#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/scan/parameters.hpp>

namespace cuactor::detail {

/// Tensors: x, y.
extern const Kernel cumulative_sum_kernel;

Result<std::unique_ptr<Plan>> build_cumulative_sum_on_cuda(Context& context,
                                                           const Arguments& arguments);

/// The lines of x and y, each in the order in which it is summed.
struct ScanLines {
  static ScanLines of(const Layout& x, const Layout& y, const ScanParameters& given);

  /// Where a line's element number `position` lies in x and in y.
  [[nodiscard]] CUACTOR_HOST_DEVICE OffsetCalculator<2>::Offsets at(
      const OffsetCalculator<2>::Offsets& start, std::int64_t position) const {
    const std::int64_t index = reverse ? length - 1 - position : position;
    return {start[0] + (index * x_step), start[1] + (index * y_step)};
  }

  OffsetCalculator<2> starts;
  std::int64_t length;
  std::int64_t x_step;
  std::int64_t y_step;
  bool exclusive;
  bool reverse;
};

}  // namespace cuactor::detail
