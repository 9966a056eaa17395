// A recording writes a token of its own, and a wait reads it. So events are ordered as buffers are.

#include <mutex>
#include <utility>

#include <cuactor/base/async/when_all.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/commands/event.hpp>
#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/request/recording.hpp>
#include <cuactor/messages/request/request_kind.hpp>
#include <cuactor/messages/tensor/storage.hpp>

namespace cuactor {
namespace detail {

/// One recording of an event.
struct EventPoint {
  std::shared_ptr<Storage> token;
  /// Set at the launch, if the event is timed.
  std::unique_ptr<DeviceEvent> clock{};
  std::uint64_t generation = 0;
};

struct LatestPoint {
  std::shared_ptr<EventPoint> point{};
  Future<void> passed = Futures::settled(Result<void>{});
};

namespace {

class RecordBox final : public VoidBox {
 public:
  /// `timed` may be null.
  RecordBox(const Field& token, std::shared_ptr<EventPoint> timed, const SubmitQueue& queue)
      : VoidBox("record", {&token, 1}, queue), timed_(std::move(timed)) {}

  [[nodiscard]] bool is_brief() const override { return true; }
  [[nodiscard]] bool suits_guests() const override { return true; }
  [[nodiscard]] Purpose purpose() const override { return Purpose::point; }

 private:
  Result<Progress> enqueue(Launcher& launcher) override {
    if (timed_) {
      Result<std::unique_ptr<DeviceEvent>> clock = launcher.context().make_timed_event();
      CUACTOR_TRY(clock);
      timed_->clock = std::move(*clock);
      timed_->generation = launcher.generation();
      CUACTOR_TRY(launcher.stream().record(*timed_->clock));
    }
    return Progress::skipped;
  }

  std::shared_ptr<EventPoint> timed_;
};

class WaitBox final : public VoidBox {
 public:
  WaitBox(const Field& token, const SubmitQueue& queue) : VoidBox("wait", {&token, 1}, queue) {}

  [[nodiscard]] bool is_brief() const override { return true; }
  [[nodiscard]] bool suits_guests() const override { return true; }
  [[nodiscard]] Purpose purpose() const override { return Purpose::wait; }

 private:
  Result<Progress> enqueue(Launcher& /*launcher*/) override { return Progress::skipped; }
};

}  // namespace

struct EventState {
  explicit EventState(bool timed) : timing(timed) {}

  LatestPoint latest() {
    const std::scoped_lock lock(mutex);
    return recorded;
  }

  const bool timing;
  std::mutex mutex;
  LatestPoint recorded;
};

Future<void> record_event(SubmitQueue& queue, const Event& event) {
  EventState& state = *event.state_;
  if (Recording* recording = queue.recording()) {
    return recording->add_event(queue, event.state_, state.timing);
  }
  auto point = std::make_shared<EventPoint>(EventPoint{Storage::make_token(queue)});
  TensorRef token{.storage = point->token};
  auto box = std::make_unique<RecordBox>(Field{{"the event", Access::write}, &token},
                                         state.timing ? point : nullptr, queue);
  LatestPoint latest{std::move(point), box->future()};
  Future<void> passed = latest.passed;
  queue.await_room();
  // Under the lock, so that the latest recording is also the last one sent.
  const std::scoped_lock lock(state.mutex);
  queue.enqueue(std::move(box));
  std::swap(state.recorded, latest);
  return passed;
}

Future<void> synchronize(SubmitQueue& queue) {
  static constexpr RequestKind kind{.name = "synchronize", .check = nullptr, .kernel = nullptr};
  return submit_call(queue, kind, {});
}

Future<void> wait_for_event(SubmitQueue& queue, const Event& event) {
  if (Recording* recording = queue.recording();
      recording != nullptr && recording->add_wait(queue, event.state_)) {
    return Futures::settled(Result<void>{});
  }
  const LatestPoint latest = event.state_->latest();
  TensorRef token{.storage = latest.point ? latest.point->token : nullptr};
  auto box = std::make_unique<WaitBox>(Field{{"the event"}, &token}.optional(), queue);
  Future<void> future = box->future();
  dispatch(queue, std::move(box));
  return future;
}

}  // namespace detail

Event::Event(const EventOptions& options)
    : state_(std::make_shared<detail::EventState>(options.timing)) {}

Result<bool> Event::query() const {
  const Future<void> passed = completion();
  if (!passed.ready()) {
    return false;
  }
  CUACTOR_TRY(passed.get());
  return true;
}

Future<void> Event::completion() const {
  return state_->latest().passed;
}

Future<std::chrono::nanoseconds> Event::time_since(const Event& start) const {
  using Time = Result<std::chrono::nanoseconds>;
  const auto refuse = [](const char* reason) {
    return detail::Futures::settled(Time(detail::invalid("Event::time_since: {}", reason)));
  };
  if (!state_->timing || !start.state_->timing) {
    return refuse("both events need EventOptions::timing");
  }
  const detail::LatestPoint from = start.state_->latest();
  const detail::LatestPoint to = state_->latest();
  if (!from.point || !to.point) {
    return refuse(from.point ? "this event was never recorded" : "start was never recorded");
  }
  if (&from.point->token->home() != &to.point->token->home()) {
    return refuse("the events were recorded on different devices");
  }
  return when_all(from.passed, to.passed).then([from, to](const Result<void>& passed) -> Time {
    CUACTOR_TRY(passed);
    if (from.point->generation != to.point->generation) {
      return Error{ErrorCode::stale_handle,
                   "Event::time_since: the device restarted between the two recordings"};
    }
    return to.point->clock->time_since(*from.point->clock);
  });
}

}  // namespace cuactor
