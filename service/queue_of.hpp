#pragma once

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/messages/sender.hpp>

namespace cuactor::detail {

/// Passes as a request, and is answered with the place that it was sent to.
struct WhichQueue {};

inline SubmitQueue* submit(SubmitQueue& queue, WhichQueue& /*request*/) {
  return &queue;
}

/// Where the sender's requests go at present, on this thread.
inline SubmitQueue& queue_of(const Sender& sender) {
  return *sender.send(WhichQueue{});
}

inline DeviceRecord& device_of(SubmitQueue& queue) {
  return StreamRecord::of(queue.home()).device();
}

}  // namespace cuactor::detail
