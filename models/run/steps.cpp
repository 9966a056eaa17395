#include <algorithm>
#include <atomic>
#include <chrono>
#include <iterator>
#include <utility>

#include <cuactor/messages/request/box.hpp>
#include <cuactor/models/run/steps.hpp>

namespace cuactor::detail::ir {
namespace {

/// Keeps a stream from launching what is sent while it exists. Otherwise a quick device would wait
/// for the host to send each step, and that would count as the step's time.
class StreamPause {
 public:
  explicit StreamPause(const Stream& stream) : queue_(Senders::hold(stream)) {
    queue_->enqueue(std::make_unique<PauseBox>(*queue_, is_over_));
  }
  ~StreamPause() {
    *is_over_ = true;
    queue_->wake();
  }
  StreamPause(const StreamPause&) = delete;
  StreamPause& operator=(const StreamPause&) = delete;

 private:
  using Flag = std::shared_ptr<std::atomic<bool>>;

  class PauseBox final : public VoidBox {
   public:
    PauseBox(const SubmitQueue& queue, Flag is_over)
        : VoidBox("Pause", {}, queue), is_over_(std::move(is_over)) {}
    [[nodiscard]] bool is_brief() const override { return true; }

   private:
    Result<Progress> enqueue(Launcher& /*launcher*/) override {
      return *is_over_ ? Progress::skipped : Progress::waiting;
    }

    Flag is_over_;
  };

  std::shared_ptr<SubmitQueue> queue_;
  Flag is_over_ = std::make_shared<std::atomic<bool>>(false);
};

Event timed_event(const Stream& stream) {
  const Event event({.timing = true});
  stream.record(event);
  return event;
}

}  // namespace

std::vector<ModelStep> describe_steps(const Session& session, const Segment& segment) {
  const Evaluator for_steps(session.stream());
  const Evaluator for_constants(session.stream());
  std::vector<AnyTensor> inputs;
  for (const Port& port : segment.inputs) {
    const Value& value = segment.values[port.in_segment];
    inputs.push_back(for_steps.unknown(value.dtype, value.shape));
  }
  Constants constants(for_constants, session.weights());
  HeldConstants held;
  std::vector<ModelStep> steps;
  send_segment(for_steps, segment, std::move(inputs), constants, held, [&](const Step& step) {
    for_steps.check();
    const Value& first = segment.values[*std::ranges::min_element(step.node.outputs)];
    steps.push_back(
        {step.node.type, step.node.names, for_steps.requests(), first.dtype, first.shape});
    for_steps.clear();
  });
  return steps;
}

AfterStep StepTimer::watch(const Session& session, const CachedSegment& cached,
                           Outstanding& outstanding) {
  const auto [start, is_new] = starts_.try_emplace(cached.id, steps_.size());
  if (is_new) {
    std::ranges::move(describe_steps(session, cached.segment), std::back_inserter(steps_));
  }
  const Stream& stream = session.stream();
  auto pause = std::make_shared<StreamPause>(stream);
  return [this, &stream, &outstanding, pause = std::move(pause), next = start->second,
          before = timed_event(stream)](const Step& /*step*/) mutable {
    const std::size_t index = next++;
    steps_[index].time = steps_[index].time.value_or(std::chrono::nanoseconds(0));
    if (!steps_[index].requests.empty()) {
      const Event after = timed_event(stream);
      outstanding.add(
          after.time_since(std::exchange(before, after)),
          [this, index](std::chrono::nanoseconds time) { *steps_[index].time += time; });
    }
  };
}

}  // namespace cuactor::detail::ir
