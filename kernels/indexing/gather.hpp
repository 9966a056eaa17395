#pragma once

#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/indexing/addressing.hpp>
#include <cuactor/kernels/indexing/chunks.hpp>

namespace cuactor::detail {

/// Writes one chunk or bundle of y, for a gather of any form. The tensors are x, indices, y and
/// status.
struct GatherJob {
  static GatherJob of(const Arguments& arguments);

  [[nodiscard]] std::int64_t count() const { return steps.count(); }
  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    const auto [in_y, in_x, in_indices] = steps.at(index);
    if (const Lookups::Target target = lookups.find(in_indices); target.is_good) {
      mover.move(in_y, in_x + target.offset, chunks);
    } else {
      mover.fill(in_y, chunks);
    }
  }

  OffsetCalculator<3> steps;
  Lookups lookups;
  ChunkMover mover;
  Chunks chunks;
};

extern const Kernel gather_kernel;
Result<void> gather_on_cuda(DeviceStream& stream, const Arguments& arguments);

}  // namespace cuactor::detail
