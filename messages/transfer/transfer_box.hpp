#pragma once

#include <memory>
#include <span>

#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/transfer/transfer.hpp>

namespace cuactor::detail {

/// A copy between `host` and the first field, as for `submit_transfer`. Further fields only put it
/// in order. With `filled` it waits for that future and fails with its error, and the caller sees
/// to it that the stream is woken.
std::unique_ptr<Box> make_transfer_box(const char* name, std::span<const Field> fields,
                                       std::unique_ptr<HostSide> host, Future<void> filled = {});

}  // namespace cuactor::detail
