#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>

#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/reduction/parameters.hpp>

namespace cuactor::detail {

/// Every reduction, `ArgMax` and `ArgMin` too. Tensors: x, y.
extern const Kernel reduce_kernel;

void reduce_on_host(const Arguments& arguments);
Result<std::unique_ptr<Plan>> build_reduce_on_cuda(Context& context, const Arguments& arguments);

/// Whether `axes`, of a tensor with `rank` axes, has `axis` reduced.
inline bool is_summed(const Dims& axes, std::size_t axis, std::size_t rank) {
  const auto from_start = static_cast<std::int64_t>(axis);
  const auto from_end = from_start - static_cast<std::int64_t>(rank);
  return axes.empty() || std::ranges::any_of(axes, [&](std::int64_t given) {
           return given == from_start || given == from_end;
         });
}

/// Which elements of x go into which of y.
struct ReducedAxes {
  static ReducedAxes of(const Arguments& arguments);

  /// Where each output's terms start in x, and where it goes in y.
  OffsetCalculator<2> starts;
  /// Where its terms lie from there.
  OffsetCalculator<1> terms;
};

}  // namespace cuactor::detail
