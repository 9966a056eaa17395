#include <chrono>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/transfer/pinned_copy.hpp>

namespace cuactor::detail {
namespace {

/// A copy that has not begun by then is behind other work.
constexpr std::chrono::microseconds latest_start{100};
constexpr std::size_t smallest_piece = PinnedCopy::fewest_bytes / 8;

}  // namespace

// What follows an event must outlast a nap, which is a sixteenth of the time since the event
// before.
Result<void> PinnedCopy::enqueue(Launcher& launcher) {
  const bool is_upload = copy_.direction == Direction::to_device;
  std::byte* to = is_upload ? copy_.device : copy_.host;
  const std::byte* from = is_upload ? copy_.host : copy_.device;
  for (std::size_t left = copy_.bytes; left > 0;) {
    Result<std::unique_ptr<DeviceEvent>> event = launcher.context().make_event();
    CUACTOR_TRY(event);
    CUACTOR_TRY(launcher.stream().record(**event));
    const std::size_t tail = left / (events_.empty() ? 8 : 4) / smallest_piece * smallest_piece;
    events_.push_back(std::move(*event));
    const std::size_t offset = copy_.bytes - left;
    // Every piece starts on a multiple of `smallest_piece`, which keeps the memory's alignment.
    const std::size_t piece = tail == 0 ? left : (left - tail) / smallest_piece * smallest_piece;
    CUACTOR_TRY(launcher.stream().copy(to + offset, from + offset, piece));
    left -= piece;
  }
  enqueued_ = Clock::now();
  return {};
}

Result<Progress> PinnedCopy::advance(Launcher& launcher) {
  if (events_.empty()) {
    CUACTOR_TRY(enqueue(launcher));
    return Progress::advanced;
  }
  const Result<bool> passed = events_[passed_]->query();
  CUACTOR_TRY(passed);
  if (*passed) {
    return ++passed_ == events_.size() ? Progress::launched : Progress::advanced;
  }
  return passed_ == 0 && Clock::now() - enqueued_ > latest_start ? Progress::launched
                                                                 : Progress::polling;
}

}  // namespace cuactor::detail
