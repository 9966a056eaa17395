#pragma once

#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// Copies statuses to a second tensor and clears them. It is one request, so that no other thread's
/// request can report a bad index between the two steps, where it would be lost.
struct TakeStatusJob {
  static TakeStatusJob of(const Arguments& arguments);

  [[nodiscard]] std::int64_t count() const { return elements.count(); }
  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    const auto [in_status, in_taken] = elements.at(index);
    taken[in_taken] = status[in_status];
    status[in_status] = 0;
  }

  OffsetCalculator<2> elements;
  std::int64_t* status;
  std::int64_t* taken;
};

extern const Kernel take_status_kernel;
Result<void> take_status_on_cuda(DeviceStream& stream, const Arguments& arguments);

}  // namespace cuactor::detail
