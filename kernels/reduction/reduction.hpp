#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>

#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/reduction/parameters.hpp>

namespace cuactor::detail {

/// Tensors: x, y.
extern const Kernel reduce_sum_kernel;

/// Whether `axes`, of a tensor with `rank` axes, has `axis` summed over.
inline bool is_summed(const Dims& axes, std::size_t axis, std::size_t rank) {
  const auto from_start = static_cast<std::int64_t>(axis);
  const auto from_end = from_start - static_cast<std::int64_t>(rank);
  return axes.empty() || std::ranges::any_of(axes, [&](std::int64_t given) {
           return given == from_start || given == from_end;
         });
}

/// A reduction as independent sums.
struct Sums {
  static Sums of(const Arguments& arguments);

  /// Where each sum starts in x, and where it goes in y.
  OffsetCalculator<2> starts;
  /// Where its terms lie from there.
  OffsetCalculator<1> terms;
  Blend blend;
};

void reduce_sum_on_host(const Arguments& arguments);
Result<std::unique_ptr<Plan>> build_reduce_sum_on_cuda(Context& context,
                                                       const Arguments& arguments);

}  // namespace cuactor::detail
