#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include <cuactor/base/async/future.hpp>
#include <cuactor/base/dtype.hpp>
#include <cuactor/base/layout.hpp>

namespace cuactor {

template <ElementOrAny T>
class Tensor;

/// A tensor whose dtype is a value. Every `Tensor<T>` converts to it, and `as<T>()` converts back.
/// A request such as `Matmul<Any>` takes it, and checks the dtypes when it is sent.
using AnyTensor = Tensor<Any>;

namespace detail {

class Storage;

/// A tensor without its element type.
struct TensorRef {
  std::shared_ptr<Storage> storage{};
  Layout layout{.shape = {0}, .strides = {1}};
  DType dtype = DType::f32;
  /// Whether no request may write through this handle, or through the views made from it.
  bool read_only = false;
  /// Why this tensor could not be made. The layout is then that of the tensor it was made from.
  std::shared_ptr<const Error> defect{};

  [[nodiscard]] bool is_set() const { return storage || defect; }
  [[nodiscard]] Future<void> ready() const;
  [[nodiscard]] TensorRef whole() const;
  [[nodiscard]] TensorRef view(const Dims& shape, const Dims& strides, std::int64_t offset) const;
  [[nodiscard]] TensorRef view(const Dims& shape, Format format) const;
  [[nodiscard]] TensorRef slice(std::int64_t axis, std::int64_t begin, std::int64_t end,
                                std::int64_t step) const;
  [[nodiscard]] TensorRef select(std::int64_t axis, std::int64_t index) const;
  [[nodiscard]] TensorRef reshape(const Dims& shape) const;
  [[nodiscard]] TensorRef permute(const Dims& order) const;
  [[nodiscard]] TensorRef expand(const Dims& shape) const;
  /// This tensor, with a defect unless its dtype is `wanted`.
  [[nodiscard]] TensorRef as(DType wanted) const;
};

/// That of a `Tensor<T>` which is not set.
template <ElementOrAny T>
inline constexpr DType default_dtype = DType::f32;
template <Element T>
inline constexpr DType default_dtype<T> = dtype_of<T>;

/// The library's way into a tensor.
struct Tensors {
  template <ElementOrAny T>
  static Tensor<T> wrap(TensorRef ref) {
    return Tensor<T>(std::move(ref));
  }
  template <ElementOrAny T>
  static TensorRef& ref(Tensor<T>& tensor) {
    return tensor.ref_;
  }
  template <ElementOrAny T>
  static const TensorRef& ref(const Tensor<T>& tensor) {
    return tensor.ref_;
  }
};

}  // namespace detail

/// A shared handle to one allocation of device memory. Requests are ordered per buffer.
/// The memory is released when the last handle is gone and the device is done with it.
template <ElementOrAny T>
class Buffer {
 public:
  Buffer() = default;

  /// The number of elements.
  [[nodiscard]] std::int64_t size() const { return ref_.layout.count(); }
  /// As `Tensor::ready`.
  [[nodiscard]] Future<void> ready() const { return ref_.ready(); }

  /// A tensor without gaps, from the start of the buffer.
  [[nodiscard]] Tensor<T> view(const Dims& shape, Format format = Format::row_major) const {
    return detail::Tensors::wrap<T>(ref_.view(shape, format));
  }
  /// Any tensor that lies within the buffer. Strides and offset count elements. A stride of zero
  /// repeats an element, which suits inputs only. On an axis of size one, or without elements, any
  /// stride will do; `strides()` gives the row-major one in place of a negative or huge one.
  [[nodiscard]] Tensor<T> view(const Dims& shape, const Dims& strides, std::int64_t offset) const {
    return detail::Tensors::wrap<T>(ref_.view(shape, strides, offset));
  }

 private:
  friend Tensor<T>;
  explicit Buffer(detail::TensorRef ref) : ref_(std::move(ref)) {}

  detail::TensorRef ref_;
};

/// A shape, strides and an offset over a `Buffer<T>`. Copies and views share the buffer, and can be
/// used and dropped on any thread at any time.
///
/// A view that cannot be made, such as a slice out of range, does not throw: its error shows in
/// `ready()` and in every request that uses it.
template <ElementOrAny T>
class Tensor {
 public:
  /// No tensor. This is how an optional field of a request is left out.
  Tensor() = default;
  /// Forgets the element type, at compile time only.
  template <Element From>
    requires std::same_as<T, Any>
  Tensor(Tensor<From> typed) : ref_(std::move(detail::Tensors::ref(typed))) {}

  /// The same tensor with its element type known. It is an error if that is not its dtype: use
  /// `Cast` to convert the elements. A tensor that is not set stays so.
  template <ElementOrAny To>
    requires std::same_as<T, Any> || std::same_as<To, Any> || std::same_as<T, To>
  [[nodiscard]] Tensor<To> as() const {
    return detail::Tensors::wrap<To>(std::same_as<To, Any> ? ref_
                                                           : ref_.as(detail::default_dtype<To>));
  }

  /// Whether this is a tensor at all, rather than default-constructed or moved from.
  [[nodiscard]] bool is_set() const { return ref_.is_set(); }
  /// Settles when the allocation, with its zeroing or upload, has finished or failed. Requests need
  /// not wait for it.
  [[nodiscard]] Future<void> ready() const { return ref_.ready(); }

  [[nodiscard]] DType dtype() const { return ref_.dtype; }
  [[nodiscard]] const Dims& shape() const { return ref_.layout.shape; }
  /// In elements.
  [[nodiscard]] const Dims& strides() const { return ref_.layout.strides; }
  /// The first element's index in the buffer.
  [[nodiscard]] std::int64_t offset() const { return ref_.layout.offset; }
  [[nodiscard]] std::size_t rank() const { return ref_.layout.rank(); }
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const { return ref_.layout.count(); }
  [[nodiscard]] bool is_contiguous(Format format = Format::row_major) const {
    return ref_.layout.is_packed(format);
  }
  /// Whether it was borrowed read-only, or is a view of such a tensor. No request may write it.
  [[nodiscard]] bool is_read_only() const { return ref_.read_only; }
  [[nodiscard]] Buffer<T> buffer() const { return Buffer<T>(ref_.whole()); }

  /// Every `step`th index of [begin, end) along `axis`. A negative axis counts from the last.
  [[nodiscard]] Tensor slice(std::int64_t axis, std::int64_t begin, std::int64_t end,
                             std::int64_t step = 1) const {
    return Tensor(ref_.slice(axis, begin, end, step));
  }
  /// The slice at one index of `axis`, without that axis.
  [[nodiscard]] Tensor select(std::int64_t axis, std::int64_t index) const {
    return Tensor(ref_.select(axis, index));
  }
  /// The same elements in another shape, where one size may be -1 for "the rest". It never copies,
  /// and is an error where the strides would need a copy.
  [[nodiscard]] Tensor reshape(const Dims& shape) const { return Tensor(ref_.reshape(shape)); }
  /// The tensor whose axis `i` is this one's axis `order[i]`.
  [[nodiscard]] Tensor permute(const Dims& order) const { return Tensor(ref_.permute(order)); }
  /// The tensor broadcast to `shape`: lined up from the right, each of its sizes is that of `shape`
  /// or 1. It never copies, so repeated elements share their memory, which suits inputs only.
  [[nodiscard]] Tensor expand(const Dims& shape) const { return Tensor(ref_.expand(shape)); }

 private:
  friend detail::Tensors;
  explicit Tensor(detail::TensorRef ref) : ref_(std::move(ref)) {}

  detail::TensorRef ref_{.dtype = detail::default_dtype<T>};
};

}  // namespace cuactor
