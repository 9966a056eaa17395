#include <algorithm>
#include <chrono>
#include <utility>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/actors/stream/memory_wait.hpp>

namespace cuactor::detail {
namespace {

/// Slow work on another stream must not keep an error from this one for long.
constexpr std::chrono::seconds longest_wait_for_others{1};

}  // namespace

MemoryWait::MemoryWait(StreamRecord& stream, const Context& context)
    : stream_(&stream),
      context_(&context),
      deadline_(Clock::now() + longest_wait_for_others),
      // Unknown, since memory may have been released after the refusal. So the first try is at
      // once.
      held_bytes_(SIZE_MAX) {
  for (StreamRecord* other : stream.device().streams()) {
    if (other != &stream) {
      others_.push_back({.stream = other, .sequence = other->sent()});
      other->turn().hand_back();
    }
  }
  stream_->set_obstacle(Obstacle::memory);
}

MemoryWait::~MemoryWait() {
  stream_->set_obstacle(Obstacle::none);
}

bool MemoryWait::is_over(bool own_window_is_empty) {
  const auto may_release = [](const Position& position) {
    StreamRecord& other = StreamRecord::of(*position.stream);
    return other.settled() < position.sequence && !other.is_stuck();
  };
  if (own_window_is_empty) {
    run_out_ = Clock::now() > deadline_ || std::ranges::none_of(others_, may_release);
  }
  const std::size_t held =
      context_->memory().quota().live_bytes() + context_->pinned().live_bytes();
  return held < std::exchange(held_bytes_, held) || run_out_;
}

}  // namespace cuactor::detail
