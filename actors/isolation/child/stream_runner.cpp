#include <algorithm>
#include <chrono>
#include <utility>

#include <cuactor/actors/isolation/child/reporter.hpp>
#include <cuactor/actors/isolation/child/stream_runner.hpp>
#include <cuactor/base/async/poller.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail::isolation {
namespace {

/// The parent's naps add to these, so these are the shorter.
constexpr int nap_part = 64;
constexpr Clock::duration most_nap = std::chrono::milliseconds(1);
/// A nap can end tens of microseconds late, which is much for work that is shorter than this.
constexpr Clock::duration short_work = std::chrono::milliseconds(1);

Result<wire::Value> as_value(const Result<void>& outcome) {
  return outcome ? Result<wire::Value>(wire::Done{}) : outcome.error();
}

}  // namespace

void StreamRunner::post(wire::Id call, wire::Batch batch) {
  const std::scoped_lock lock(mutex_);
  inbox_.push_back({call, std::move(batch)});
  port_->wake();  // Under the lock, since the port is gone once the last batch has run.
}

void StreamRunner::run() {
  Clock::time_point last_progress = Clock::now();
  while (!ended_) {
    const bool advanced = advance();
    const bool passed = report_passed();
    const Clock::time_point now = Clock::now();
    if (passed && !advanced) {
      last_wait_ = now - last_progress;
    }
    if (passed || advanced) {
      last_progress = now;
    } else {
      rest(now - last_progress);
    }
  }
  report(wire::StreamEnded{id_});
  events_.clear();
  stream_.reset();
  wire::Drop drop{id_};
  static_cast<void>(device_->serve(drop));
}

// Work tends to repeat, so after short work it spins through the next, and after long work naps.
void StreamRunner::rest(Clock::duration waited) {
  if (waited < (is_busy() && last_wait_ < short_work ? short_work : Poller::spin_time)) {
    relax(waited);
    return;
  }
  std::optional<Clock::duration> nap;
  if (is_busy()) {
    nap = std::min(waited / nap_part, most_nap);
  }
  port_->sleep_unless([this] { return take_job(); }, nap);
}

bool StreamRunner::take_job() {
  if (job_) {
    return false;
  }
  if (const std::span<const char> frame = port_->find(next_batch_); !frame.empty()) {
    follow_reports();
    decoder_.append(frame);
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a damaged frame throws, which is a fault
    job_ = {0, std::get<wire::Batch>(decoder_.next_order().value().value().body)};
  } else {
    const std::scoped_lock lock(mutex_);
    if (inbox_.empty() || inbox_.front().batch.number != next_batch_) {
      return false;
    }
    job_ = std::move(inbox_.front());
    inbox_.pop_front();
  }
  port_->set_taken(next_batch_++);
  return true;
}

// One job at a time, so that events are looked at in between.
bool StreamRunner::advance() {
  take_job();
  if (!job_) {
    return false;
  }
  Job& job = *job_;
  const std::vector<wire::Command>& commands = job.batch.commands;
  const std::size_t before = job.done;
  while (job.done < commands.size()) {
    std::optional<Result<wire::Value>> outcome = execute(commands[job.done]);
    if (!outcome) {
      // Its arrival counts as progress, or the first nap would be a part of all the idle time.
      return !std::exchange(job.was_held, true) || job.done > before;
    }
    if (!*outcome) {
      // cuDNN's errors do not tell of an earlier kernel's fault, which is the better cause.
      report_passed();
    }
    answer(++job.done == commands.size() ? job.call : 0, std::move(*outcome));
  }
  job_.reset();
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
  if (command.is_awaited) {
    awaited_ = command.serial;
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
    report_progress(*port_, latest);
  }
  if (before < awaited_ && awaited_ <= latest) {
    report(wire::Passed{id_, latest});
  }
  if (!passed) {
    report_fault(passed.error());
  }
  return latest != before;
}

}  // namespace cuactor::detail::isolation
