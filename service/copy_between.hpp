#pragma once

#include <cuactor/messages/sender.hpp>

namespace cuactor {

namespace detail {
Future<void> copy_between(const Sender& from, TensorRef source, const Sender& to,
                          TensorRef destination, const SendOptions& options);
}

/// Copies a tensor of one device into a tensor of the same dtype and shape on another, whatever
/// their layouts and backends. `from` reads `source` and `to` writes `destination`, each in its
/// device's order, and no other stream takes part. The future settles when `destination` is
/// written. Any failure, also one of the source or its device, marks `destination`.
///
/// It waits only as `send` does, for room. It fails with `device_lost` if the source's device is
/// restarting, and cannot be recorded in a graph. Within one device it is a `Copy` on `to`.
template <ElementOrAny T>
Future<void> copy_between(const Sender& from, const Tensor<T>& source, const Sender& to,
                          const Tensor<T>& destination, const SendOptions& options = {}) {
  return detail::copy_between(from, detail::Tensors::ref(source), to,
                              detail::Tensors::ref(destination), options);
}

}  // namespace cuactor
