#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <cuactor/base/dims.hpp>
#include <cuactor/base/dtype.hpp>
#include <cuactor/base/result.hpp>

namespace cuactor {

/// An array in host memory, in row-major order, with its dtype and shape. It never changes, so it
/// is thread-safe and cheap to copy.
///
/// If the values do not fit the shape, the constructor does not throw: `check` and whatever is
/// given the array report it.
class HostArray {
 public:
  /// No elements: f32 of shape [0].
  HostArray() = default;
  template <Element T>
  HostArray(const Dims& shape, std::vector<T> values) : dtype_(dtype_of<T>), shape_(shape) {
    hold(std::move(values));
  }
  HostArray(DType dtype, const Dims& shape, std::vector<std::byte> bytes)
      : dtype_(dtype), shape_(shape) {
    hold(std::move(bytes));
  }
  /// Without a copy. `owner` keeps the bytes alive and unchanged. They must be aligned for `dtype`.
  HostArray(DType dtype, const Dims& shape, std::span<const std::byte> bytes,
            std::shared_ptr<const void> owner)
      : dtype_(dtype), shape_(shape), owner_(std::move(owner)), bytes_(bytes) {}
  // Declared so that a move copies, and no view is left without its owner.
  HostArray(const HostArray&) = default;
  HostArray& operator=(const HostArray&) = default;

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Dims& shape() const { return shape_; }
  /// The number of elements.
  [[nodiscard]] std::size_t size() const {
    return is_known(dtype_) ? bytes_.size() / size_of(dtype_) : 0;
  }
  /// They last as long as any copy of the array.
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
  /// Fails unless there is one value for each element of the shape.
  [[nodiscard]] Result<void> check() const;

  /// The elements, without a copy. They last as long as any copy of the array. Fails unless `T` is
  /// its dtype.
  template <Element T>
  [[nodiscard]] Result<std::span<const T>> view() const {
    if (dtype_ != dtype_of<T>) {
      return wrong_dtype(dtype_of<T>);
    }
    return std::span(reinterpret_cast<const T*>(bytes_.data()), size());
  }
  /// The same as a copy.
  template <Element T>
  [[nodiscard]] Result<std::vector<T>> values() const {
    const Result<std::span<const T>> elements = view<T>();
    if (!elements) {
      return elements.error();
    }
    return std::vector<T>(elements->begin(), elements->end());
  }

  /// The elements of any dtype, converted as `Cast` does.
  [[nodiscard]] std::vector<std::int64_t> to_integers() const;
  [[nodiscard]] std::vector<double> to_reals() const;

 private:
  template <class T>
  void hold(std::vector<T> values) {
    auto held = std::make_shared<const std::vector<T>>(std::move(values));
    bytes_ = std::as_bytes(std::span(*held));
    owner_ = std::move(held);
  }
  [[nodiscard]] Error wrong_dtype(DType wanted) const;

  DType dtype_ = DType::f32;
  Dims shape_{0};
  std::shared_ptr<const void> owner_;
  std::span<const std::byte> bytes_;
};

}  // namespace cuactor
