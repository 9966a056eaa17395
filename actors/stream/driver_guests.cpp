// The part of `StreamDriver` that guests run while the actor sleeps. See `SharedTurn`.

#include <algorithm>
#include <utility>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/actors/stream/stream_driver.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail {

void StreamDriver::offer_turn() {
  if (!backlog_.empty() || !window_.empty()) {
    return;
  }
  // A burst is faster with the actor, which launches while the sender goes on, and in graphs. And
  // bursts tend to repeat, so after one the next request goes straight to the actor.
  const bool was_burst = std::exchange(deepest_, 0) > most_guest_requests;
  if (has_guests_ && !was_burst && resources_ && !shortage_) {
    record_->turn().offer(*this, wakeup());
  }
}

template <class Work>
SharedTurn::Left StreamDriver::visit(const Work& work) {
  resources_->set_guest(true);
  const Result<void> done = guarded([&] { return resources_->context().run_bound(work); });
  resources_->set_guest(false);
  if (!done || loss_ || !backlog_.empty()) {
    return SharedTurn::Left::for_actor;
  }
  return window_.empty() ? SharedTurn::Left::nothing : SharedTurn::Left::unwatched;
}

// A launch blocks once the driver's own queue is full, and a few large graphs can fill that.
bool StreamDriver::guest_may_launch(const Box& box) const {
  const auto is_graph = [](const Launched& other) { return other.box->is_sequence(); };
  return window_.size() < most_guest_requests && resources_->is_quick_to_launch(box) &&
         (!box.is_sequence() || std::ranges::none_of(window_, is_graph));
}

SharedTurn::Left StreamDriver::launch_as_guest(Queued& request) {
  backlog_.push_back(std::move(request));
  restart_waiting();
  if (!guest_may_launch(*backlog_.front().box)) {
    return SharedTurn::Left::for_actor;
  }
  return visit([this] {
    launch_burst();
    resources_->drop_workspace();  // An idle stream keeps none.
  });
}

SharedTurn::Left StreamDriver::poll_as_guest(bool with_dependencies) {
  return visit([this, with_dependencies] {
    if (with_dependencies) {
      poll_dependencies();
    }
    settle_finished();
  });
}

// Callers often wait for the last request of a chain alone. Its earlier ones on other streams would
// pile up unwatched, and wake those streams' actors.
void StreamDriver::poll_dependencies() {
  for (const Launched& launched : window_) {
    for (const auto& [stream, sequence] : launched.dependencies) {
      if (&stream->services() == device_ && StreamRecord::of(*stream).settled() < sequence) {
        StreamRecord::of(*stream).turn().poll_as_dependency();
      }
    }
  }
}

}  // namespace cuactor::detail
