#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>

#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/elementwise/parameters.hpp>

namespace cuactor::detail {

/// Tensors: a, b, y.
extern const Kernel arithmetic_kernel;
/// Tensors: x, y.
extern const Kernel reduce_sum_kernel;

struct ApplyArithmetic {
  static constexpr std::size_t arity = 2;
  Arithmetic arithmetic;

  template <class Real>
  CUACTOR_HOST_DEVICE Real operator()(const std::array<Real, arity>& terms) const {
    return arithmetic == Arithmetic::add ? terms[0] + terms[1] : terms[0] * terms[1];
  }
};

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
Result<void> arithmetic_on_cuda(DeviceStream& stream, const Arguments& arguments);
Result<std::unique_ptr<Plan>> build_reduce_sum_on_cuda(Context& context,
                                                       const Arguments& arguments);

}  // namespace cuactor::detail
