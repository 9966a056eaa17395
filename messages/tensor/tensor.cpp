#include <cuactor/base/status.hpp>
#include <cuactor/messages/tensor/shapes.hpp>
#include <cuactor/messages/tensor/storage.hpp>
#include <cuactor/messages/tensor/tensor.hpp>

namespace cuactor::detail {
namespace {

/// `parent` with the layout that `make` gives, or with its first defect.
template <class Make>
TensorRef derive(const TensorRef& parent, const char* name, const Make& make) {
  TensorRef child = parent;
  if (!parent.defect) {
    const Result<Layout> layout = parent.storage ? make() : invalid("the tensor is not set");
    if (layout) {
      child.layout = *layout;
    } else {
      child.defect = std::make_shared<const Error>(within(name, layout.error()));
    }
  }
  return child;
}

}  // namespace

Future<void> TensorRef::ready() const {
  if (defect) {
    return Futures::settled<void>(*defect);
  }
  return storage ? storage->ready()
                 : Futures::settled<void>(invalid("Tensor::ready: the tensor is not set"));
}

TensorRef TensorRef::whole() const {
  return derive(*this, "Tensor::buffer",
                [&] { return Result<Layout>(Layout::packed({storage->size()})); });
}

TensorRef TensorRef::view(const Dims& shape, const Dims& strides, std::int64_t offset) const {
  return derive(*this, "Buffer::view", [&] {
    return bounded_layout({.shape = shape, .strides = strides, .offset = offset}, storage->size(),
                          dtype);
  });
}

TensorRef TensorRef::view(const Dims& shape, Format format) const {
  return derive(*this, "Buffer::view", [&] {
    const Result<Layout> packed = packed_layout(shape, format, dtype);
    return packed ? bounded_layout(*packed, storage->size(), dtype) : packed;
  });
}

TensorRef TensorRef::slice(std::int64_t axis, std::int64_t begin, std::int64_t end,
                           std::int64_t step) const {
  return derive(*this, "Tensor::slice", [&] { return sliced(layout, axis, begin, end, step); });
}

TensorRef TensorRef::select(std::int64_t axis, std::int64_t index) const {
  return derive(*this, "Tensor::select", [&] { return selected(layout, axis, index); });
}

TensorRef TensorRef::reshape(const Dims& shape) const {
  return derive(*this, "Tensor::reshape", [&] { return reshaped(layout, shape, dtype); });
}

TensorRef TensorRef::permute(const Dims& order) const {
  return derive(*this, "Tensor::permute", [&] { return permuted(layout, order); });
}

TensorRef TensorRef::expand(const Dims& shape) const {
  return derive(*this, "Tensor::expand", [&] { return expanded(layout, shape, dtype); });
}

TensorRef TensorRef::as(DType wanted) const {
  if (dtype == wanted) {
    return *this;
  }
  if (!is_set() || defect) {
    return {.layout = layout, .dtype = wanted, .defect = defect};
  }
  // Without the storage, since offsets in it count elements of another size.
  return {.layout = layout,
          .dtype = wanted,
          .defect = std::make_shared<const Error>(invalid("Tensor::as: the tensor holds {}, not {}",
                                                          to_string(dtype), to_string(wanted)))};
}

}  // namespace cuactor::detail
