#pragma once

#include <cstdint>

#include <cuactor/kernels/common/element.hpp>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// Reads i8, u8 or i32. A tensor that is left out, as zero points may be, reads as zeros.
class QuantizedElements {
 public:
  explicit QuantizedElements(const TensorView& tensor)
      : data_(tensor.present ? tensor.data : nullptr), dtype_(tensor.dtype) {}

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int32_t load(std::int64_t offset) const {
    if (data_ == nullptr) {
      return 0;
    }
    return dtype_ == DType::i32 ? static_cast<const std::int32_t*>(data_)[offset]
                                : value_of(static_cast<const std::uint8_t*>(data_)[offset]);
  }

  /// The number that a byte of an i8 or u8 tensor stands for.
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int32_t value_of(std::uint8_t byte) const {
    return dtype_ == DType::i8 && byte > INT8_MAX ? byte - 256 : byte;
  }

 private:
  const void* data_;
  DType dtype_;
};

}  // namespace cuactor::detail
