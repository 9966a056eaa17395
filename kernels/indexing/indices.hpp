#pragma once

// How a kernel reads indices, and reports those that are out of range.

#include <cstdint>

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/indexing/atomics.hpp>

namespace cuactor::detail {

/// A pointer to i32 or i64 elements. It can be passed to a CUDA kernel.
class IndexReader {
 public:
  IndexReader() = default;
  explicit IndexReader(const TensorView& tensor)
      : data_(tensor.data), wide_(tensor.dtype == DType::i64), present_(tensor.present) {}

  /// False for an optional tensor that was left out.
  [[nodiscard]] CUACTOR_HOST_DEVICE bool present() const { return present_; }
  CUACTOR_HOST_DEVICE std::int64_t operator[](std::int64_t offset) const {
    return wide_ ? static_cast<const std::int64_t*>(data_)[offset]
                 : static_cast<const std::int32_t*>(data_)[offset];
  }

 private:
  const void* data_ = nullptr;
  bool wide_ = false;
  bool present_ = false;
};

/// Records bad indices in a status, which holds one more than an axis's size, and then an index
/// that is outside it. Zeros stand for no bad index. It can be passed to a CUDA kernel.
///
/// Many threads may report at once, and the two numbers must still belong together. So the first
/// report fixes the size, and only those with that size compete for the index. The largest wins,
/// whatever their order.
class StatusWriter {
 public:
  StatusWriter() = default;
  explicit StatusWriter(const TensorView& status)
      : words_(static_cast<std::int64_t*>(status.data)),
        stride_(status.strides[status.rank() - 1]) {}

  CUACTOR_HOST_DEVICE void report(std::int64_t index, std::int64_t axis_size) const {
    const std::int64_t earlier = atomic_compare_exchange<std::int64_t>(words_, 0, axis_size + 1);
    if (earlier == 0 || earlier == axis_size + 1) {
      atomic_unsigned_max(words_ + stride_, index);
    }
  }

 private:
  std::int64_t* words_ = nullptr;
  std::int64_t stride_ = 1;
};

/// The index counted from the start, or -1 if it is outside the axis. A negative one counts from
/// the end.
CUACTOR_HOST_DEVICE inline std::int64_t index_from_start(std::int64_t index, std::int64_t size) {
  if (index < -size || index >= size) {
    return -1;
  }
  return index < 0 ? index + size : index;
}

}  // namespace cuactor::detail
