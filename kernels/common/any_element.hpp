#pragma once

// A kernel with an instance for each dtype of each tensor takes long to compile. One that reads and
// writes through `AnyElements` needs an instance only for each type that it computes in. The switch
// takes the same branch in all threads, so it costs little beside the access to memory.

#include <cstdint>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/kernels/common/element.hpp>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// A pointer to elements whose dtype is a value. It can be passed to a CUDA kernel.
class AnyElements {
 public:
  AnyElements() = default;
  explicit AnyElements(const TensorView& tensor) : data_(tensor.data), dtype_(tensor.dtype) {}

  /// Converts as `convert` does.
  template <Element To>
  [[nodiscard]] CUACTOR_HOST_DEVICE To load(std::int64_t offset) const {
    To value{};
    visit([&](const auto* elements) { value = convert<To>(elements[offset]); });
    return value;
  }

  template <Element From>
  CUACTOR_HOST_DEVICE void store(std::int64_t offset, From value) const {
    visit([&](auto* elements) {
      elements[offset] = convert<std::remove_pointer_t<decltype(elements)>>(value);
    });
  }

 private:
  template <class Function>
  CUACTOR_HOST_DEVICE void visit(const Function& function) const {
    switch (dtype_) {
      case DType::f32:
        return function(static_cast<float*>(data_));
      case DType::f64:
        return function(static_cast<double*>(data_));
      case DType::f16:
        return function(static_cast<Half*>(data_));
      case DType::bf16:
        return function(static_cast<BFloat16*>(data_));
      case DType::i8:
        return function(static_cast<std::int8_t*>(data_));
      case DType::u8:
        return function(static_cast<std::uint8_t*>(data_));
      case DType::i32:
        return function(static_cast<std::int32_t*>(data_));
      case DType::u32:
        return function(static_cast<std::uint32_t*>(data_));
      case DType::i64:
        return function(static_cast<std::int64_t*>(data_));
      case DType::boolean:
        return function(static_cast<Boolean*>(data_));
    }
  }

  void* data_ = nullptr;
  DType dtype_ = DType::f32;
};

/// Calls `function.template operator()<T>()` for the type that holds every value of `dtype` exactly
/// and is computed in: `double` for f64, `float` for the other floating types, and `std::int64_t`
/// for the rest.
template <class Function>
decltype(auto) visit_compute_type(DType dtype, const Function& function) {
  if (dtype == DType::f64) {
    return function.template operator()<double>();
  }
  if (dtypes::floating.contains(dtype)) {
    return function.template operator()<float>();
  }
  return function.template operator()<std::int64_t>();
}

}  // namespace cuactor::detail
