#pragma once

#include <cmath>
#include <cstdint>

#include <cuactor/kernels/common/any_element.hpp>

namespace cuactor::detail {

/// Writes one element of a range. The one tensor is y.
struct RangeJob {
  static RangeJob of(const Arguments& arguments);

  [[nodiscard]] std::int64_t count() const { return size; }
  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    if (is_floating) {
      // Fused on both backends, so that they round alike.
      y.store(index * stride, std::fma(static_cast<double>(index), step.real(), start.real()));
    } else {
      // The sum fits, but the product alone may not.
      const std::uint64_t value =
          static_cast<std::uint64_t>(start.integer()) +
          (static_cast<std::uint64_t>(index) * static_cast<std::uint64_t>(step.integer()));
      y.store(index * stride, static_cast<std::int64_t>(value));
    }
  }

  AnyElements y;
  std::int64_t size;
  std::int64_t stride;
  bool is_floating;
  Scalar start;
  Scalar step;
};

extern const Kernel range_kernel;
Result<void> range_on_cuda(DeviceStream& stream, const Arguments& arguments);

}  // namespace cuactor::detail
