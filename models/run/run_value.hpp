#pragma once

#include <map>
#include <memory>
#include <optional>

#include <cuactor/messages/sender.hpp>
#include <cuactor/models/lowering/value.hpp>
#include <cuactor/models/run/outstanding.hpp>

namespace cuactor::detail::ir {

/// A value of one run, between two segments. Its elements never change. They are on the host, on
/// the device or both, and cross over only when they are needed on the other side. Those of
/// an input that has only a shape are nowhere, and count as zeros.
struct RunValue {
  DType dtype = DType::f32;
  Dims shape{};
  std::optional<HostArray> host{};
  AnyTensor tensor{};
  /// Whether segments are specialized to the elements of `host`, and not only to the shape.
  bool is_known = false;
  /// Whether `tensor` is a row-major buffer that nothing outside the run has.
  bool is_own = false;
  bool is_downloading = false;
  /// The pool that `host` is in, if that is pinned memory.
  const PinnedAllocator* pinned_by = nullptr;
};

using ValueRef = std::shared_ptr<RunValue>;
/// By their numbers in the file.
using RunValues = std::map<ValueId, ValueRef>;

std::size_t byte_count(DType dtype, const Dims& shape);

ValueRef value_on_host(const HostArray& array);
ValueRef value_on_device(AnyTensor tensor);
/// The same elements, with `is_known` set so.
ValueRef with_known(const ValueRef& value, bool is_known);

/// Its tensor, which is uploaded the first time.
const AnyTensor& on_device(const Sender& stream, RunValue& value);
/// Copies its elements, from wherever they are. Those on the device may change their dtype.
Future<void> copy_into(const Sender& stream, const RunValue& value, AnyTensor destination);
/// Gives the value its `host` once `outstanding` is collected, unless it has that or is going to.
void download(const Sender& stream, const ValueRef& value, Outstanding& outstanding);
/// Replaces its tensor by one of its own. The copy's future goes to `outstanding`.
void make_own(const Sender& stream, RunValue& value, Outstanding& outstanding);

}  // namespace cuactor::detail::ir
