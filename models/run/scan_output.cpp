#include <utility>
#include <vector>

#include <cuactor/messages/ops/copy.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/run/scan_output.hpp>

namespace cuactor::detail::ir {

Dims ScanOutput::with_axis(const Dims& figures, std::size_t place, std::int64_t figure) {
  std::vector<std::int64_t> all(figures.begin(), figures.end());
  all.insert(all.begin() + static_cast<std::ptrdiff_t>(place), figure);
  return to_dims(all);
}

void ScanOutput::append(const Sender& stream, const RunValue& element, Outstanding& outstanding) {
  if (empty()) {
    element_ = element.shape;
    rows_ = stream.uninitialized(element.dtype, with_axis(element_, 0, count_.value_or(1)));
  } else if (element.dtype != rows_.dtype() || element.shape != element_) {
    reject("a scan output is {} {} in iteration {}, but was {} {} before", to_string(element.dtype),
           element.shape, size_, to_string(rows_.dtype()), element_);
  } else if (!count_ && size_ == rows_.shape()[0]) {
    const AnyTensor full = std::exchange(
        rows_, stream.uninitialized(element.dtype, with_axis(element_, 0, 2 * size_)));
    outstanding.add(stream.send(Copy<Any>{full, rows_.slice(0, 0, size_)}));
  }
  rows_ = sound_tensor(std::move(rows_));
  const std::int64_t row = is_reversed_ ? *count_ - 1 - size_ : size_;
  outstanding.add(copy_into(stream, element, rows_.select(0, row)));
  ++size_;
}

ValueRef ScanOutput::result() const {
  Dims element_axes;
  for (std::size_t axis = 1; axis < rows_.rank(); ++axis) {
    element_axes.push_back(static_cast<std::int64_t>(axis));
  }
  const Dims order = with_axis(element_axes, axis_in(axis_, rows_.rank()), 0);
  return value_on_device(rows_.slice(0, 0, size_).permute(order));
}

ValueRef ScanOutput::empty_result(DType dtype, const Dims& element) const {
  const HostArray none(dtype, with_axis(element, axis_in(axis_, element.size() + 1), 0), {});
  none.check().value();
  return value_on_host(none);
}

}  // namespace cuactor::detail::ir
