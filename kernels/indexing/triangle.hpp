#pragma once

#include <cstdint>

#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/indexing/chunks.hpp>

namespace cuactor::detail {

/// Writes one chunk of a row. The tensors are x and y.
struct TriangleJob {
  static TriangleJob of(const Arguments& arguments);

  [[nodiscard]] std::int64_t count() const { return steps.count(); }
  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    const auto [in_y, in_x, first] = steps.at(index);
    // The chunk that the triangle's edge crosses goes element by element.
    const Chunks part{keeps(first) == keeps(first + length - 1) ? length : 1};
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int done = 0; done < length; done += part.length) {
      if (keeps(first + done)) {
        mover.move(in_y + done, in_x + done, part);
      } else {
        mover.fill(in_y + done, part);
      }
    }
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE bool keeps(std::int64_t column_minus_row) const {
    return upper ? column_minus_row >= diagonal : column_minus_row <= diagonal;
  }

  /// The offsets in y and x, and the column minus the row.
  OffsetCalculator<3> steps;
  ChunkMover mover;
  int length;
  bool upper;
  std::int64_t diagonal;
};

extern const Kernel triangle_kernel;
Result<void> triangle_on_cuda(DeviceStream& stream, const Arguments& arguments);

}  // namespace cuactor::detail
