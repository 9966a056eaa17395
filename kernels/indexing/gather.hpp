#pragma once

#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/indexing/addressing.hpp>
#include <cuactor/kernels/indexing/chunks.hpp>

namespace cuactor::detail {

/// Writes one chunk of y, for a gather of any form. The tensors are x, indices, y and status.
struct GatherJob {
  static GatherJob of(const Arguments& arguments);

  [[nodiscard]] std::int64_t count() const { return chunks.count(); }
  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    const auto [in_y, in_x, in_indices] = chunks.at(index);
    if (const Lookups::Target target = lookups.find(in_indices); target.is_good) {
      mover.move(in_y, in_x + target.offset, chunk_length);
    } else {
      mover.fill(in_y, chunk_length);
    }
  }

  OffsetCalculator<3> chunks;
  Lookups lookups;
  ChunkMover mover;
  int chunk_length;
};

extern const Kernel gather_kernel;
Result<void> gather_on_cuda(DeviceStream& stream, const Arguments& arguments);

}  // namespace cuactor::detail
