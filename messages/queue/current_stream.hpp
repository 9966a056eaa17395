#pragma once

// A thread's current stream of one device. `home` is that device's default stream.

#include <memory>

#include <cuactor/base/async/current_streams.hpp>

namespace cuactor::detail {

/// Null if there is none. Valid until this thread's current streams change.
const std::shared_ptr<SubmitQueue>* find_current_stream(const SubmitQueue& home);
/// Gives the previous one. Either may be null.
std::shared_ptr<SubmitQueue> exchange_current_stream(const SubmitQueue& home,
                                                     std::shared_ptr<SubmitQueue> stream);

}  // namespace cuactor::detail
