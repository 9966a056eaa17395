#include <algorithm>
#include <chrono>
#include <utility>

#include <cuactor/actors/isolation/child/reporter.hpp>
#include <cuactor/actors/isolation/child/stream_runner.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail::isolation {
namespace {

/// The parent's naps add to these, so these are the shorter.
constexpr int nap_part = 64;
constexpr Clock::duration most_nap = std::chrono::milliseconds(1);

Result<wire::Value> as_value(const Result<void>& outcome) {
  return outcome ? Result<wire::Value>(wire::Done{}) : outcome.error();
}

}  // namespace

void StreamRunner::post(wire::Id call, std::vector<wire::Command> commands) {
  std::unique_lock lock(mutex_);
  inbox_.push_back({call, std::move(commands)});
  lock.unlock();
  wakeup_.notify();
}

Poller::Step StreamRunner::step() {
  const bool advanced = advance();
  if (ended_) {
    events_.clear();
    stream_.reset();
    wire::Drop drop{id_};
    static_cast<void>(device_->serve(drop));
    return Step::ended;
  }
  return report_passed() || advanced ? Step::progressed : Step::waiting;
}

Clock::duration StreamRunner::choose_pause(Clock::duration waited) {
  if (waited < spin_time) {
    return keep_spinning;
  }
  return events_.empty() && jobs_.empty() ? until_woken : std::min(waited / nap_part, most_nap);
}

// One job at a time, so that events are looked at in between.
bool StreamRunner::advance() {
  if (jobs_.empty()) {
    const std::scoped_lock lock(mutex_);
    jobs_.swap(inbox_);
  }
  if (jobs_.empty()) {
    return false;
  }
  Job& job = jobs_.front();
  const std::size_t before = job.done;
  while (job.done < job.commands.size()) {
    std::optional<Result<wire::Value>> outcome = execute(job.commands[job.done]);
    if (!outcome) {
      return job.done > before;
    }
    if (!*outcome) {
      // cuDNN's errors do not tell of an earlier kernel's fault, which is the better cause.
      report_passed();
    }
    answer(++job.done == job.commands.size() ? job.call : 0, std::move(*outcome));
  }
  jobs_.pop_front();
  return true;
}

std::optional<Result<wire::Value>> StreamRunner::execute(const wire::Command& command) {
  if (const auto* work = std::get_if<wire::Work>(&command)) {
    return as_value(device_->enqueue(*stream_, *work, kept_));
  }
  if (const auto* event = std::get_if<wire::Record>(&command)) {
    return as_value(record(*event));
  }
  if (const auto* allocation = std::get_if<wire::Allocate>(&command)) {
    return guarded([&] { return device_->allocate(allocation->bytes, *stream_); });
  }
  if (const auto* wait = std::get_if<wire::Wait>(&command)) {
    // A stream that has ended has passed all its events.
    const auto other = device_->find<StreamRunner>(wait->stream);
    const auto event = other ? other->events_.event_after(wait->serial, nullptr) : nullptr;
    if (!event) {
      return std::nullopt;
    }
    return as_value(*event ? stream_->wait(**event) : Result<void>{});
  }
  if (std::holds_alternative<wire::RenewHandles>(command)) {
    kept_.push_back(stream_->renew_handles());
  } else {
    ended_ = true;
  }
  return as_value({});
}

Result<void> StreamRunner::record(const wire::Record& command) {
  if (command.clock != 0) {
    Result<std::unique_ptr<DeviceEvent>> clock = device_->context().make_timed_event();
    CUACTOR_TRY(clock);
    CUACTOR_TRY(stream_->record(**clock));
    device_->put(command.clock, std::shared_ptr<DeviceEvent>(std::move(*clock)));
  }
  return events_.record(command.serial, device_->context(), *stream_, std::exchange(kept_, {}));
}

bool StreamRunner::report_passed() {
  const std::uint64_t before = events_.completed();
  Result<bool> passed = true;
  while (passed && *passed) {
    passed = events_.pass_oldest();
  }
  const std::uint64_t latest = events_.completed();
  if (latest != before) {
    report(wire::Passed{id_, latest});
  }
  if (!passed) {
    report_fault(passed.error());
  }
  return latest != before;
}

}  // namespace cuactor::detail::isolation
