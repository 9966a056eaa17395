#include <algorithm>
#include <utility>

#include <cuactor/base/async/when_all.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/models/run/interpreter.hpp>

namespace cuactor::detail::ir {
namespace {

Wait on_another_thread() {
  return Futures::settled<void>({});
}

}  // namespace

void Interpreter::Frame::keep_only(const std::vector<ValueId>& live) {
  std::erase_if(values,
                [&](const auto& entry) { return !std::ranges::binary_search(live, entry.first); });
}

Interpreter::Interpreter(Session& session, CancelState* cancel, Goal goal, RunValues inputs,
                         bool may_record)
    : session_(&session),
      cancel_(cancel),
      goal_(goal),
      may_record_(may_record),
      generation_(session.generation()) {
  frames_.push_back({&session.file().graph, std::move(inputs)});
}

Wait Interpreter::proceed(bool is_callers_thread, std::string_view label) {
  label_ = label;
  is_callers_thread_ = is_callers_thread;
  if (std::exchange(is_waiting_for_device_, false)) {
    outstanding_.collect();
  }
  while (!frames_.empty()) {
    if (Wait wait = step()) {
      return wait;
    }
  }
  return std::nullopt;
}

Wait Interpreter::step() {
  Frame& frame = frames_.back();
  if (frame.next == frame.graph->nodes.size()) {
    return leave_graph();
  }
  check_may_go_on();
  if (!frame.before) {
    return send_next_segment(frame);
  }
  if (!frame.before->segment.awaited.empty()) {
    return await_values(frame);
  }
  if (is_callers_thread_) {
    return on_another_thread();
  }
  return enter_subgraph(frame);
}

void Interpreter::check_may_go_on() const {
  if (cancel_ != nullptr) {
    cancel_->status().value();
  }
  session_->status().value();
  if (session_->generation() != generation_) {
    throw Exception({ErrorCode::device_lost, "the device has restarted during the run"});
  }
}

void Interpreter::begin_sending() {
  if (cancel_ != nullptr) {
    cancel_->claim().value();
  }
  has_sent_ = true;
}

Wait Interpreter::wait_for_device() {
  if (outstanding_.empty()) {
    outstanding_.add(session_->stream().synchronize());
  }
  is_waiting_for_device_ = true;
  iterations_ahead_ = 0;
  return outstanding_.settled();
}

Wait Interpreter::fetch(const std::vector<ValueRef>& values) {
  bool has_all = true;
  for (const ValueRef& value : values) {
    download(session_->stream(), value, outstanding_);
    has_all = has_all && value->host;
  }
  return has_all ? std::nullopt : wait_for_device();
}

ValueRef Interpreter::value_in(const Frame& frame, ValueId id) const {
  if (id == no_value) {
    return nullptr;
  }
  if (const auto found = frame.values.find(id); found != frame.values.end()) {
    return found->second;
  }
  const Value& initializer = session_->program().initializers().at(id);
  return initializer.known ? value_on_host(*initializer.known)
                           : value_on_device(session_->weights().at(id));
}

SegmentJob Interpreter::job_for(const Frame& frame, SegmentRef cached) {
  const Segment& segment = cached->segment;
  const bool is_plain = goal_ == Goal::warm_up || goal_ == Goal::profile;
  SegmentJob job{.cached = std::move(cached),
                 .for_host = segment.awaited,
                 .outstanding = &outstanding_,
                 .checks_indices = goal_ != Goal::preparation,
                 .may_replay = !is_plain,
                 .may_record = !is_plain && may_record_,
                 .label = label_};
  for (const Port& port : segment.inputs) {
    job.inputs.push_back(frame.values.at(port.in_file));
  }
  if (goal_ == Goal::preparation) {
    job.for_host = job.cached->live_at_end;
  } else if (goal_ != Goal::device_outputs && frames_.size() == 1 &&
             segment.end == frame.graph->nodes.size()) {
    job.for_host = frame.graph->outputs;
    job.is_batch = goal_ == Goal::batch_outputs;
  }
  if (goal_ == Goal::profile) {
    job.watch = [this, cached = job.cached] {
      return timer_.watch(*session_, *cached, outstanding_);
    };
  }
  return job;
}

Wait Interpreter::send_next_segment(Frame& frame) {
  Program& program = session_->program();
  const SegmentRef cached = is_callers_thread_
                                ? program.cached_segment(*frame.graph, frame.next, frame.values)
                                : program.segment(*frame.graph, frame.next, frame.values);
  if (!cached || (is_callers_thread_ && goal_ == Goal::preparation)) {
    return on_another_thread();
  }
  if (!is_callers_thread_) {
    check_may_go_on();  // Specializing is slow. A run that has sent nothing survives a restart.
  }
  const bool is_first = !has_sent_;
  begin_sending();
  Dispatcher& dispatcher = session_->dispatcher();
  if (goal_ == Goal::preparation && is_first && may_record_) {
    return dispatcher.record(*cached);
  }

  RunValues outputs;
  for (const Port& port : cached->segment.outputs) {
    if (const std::optional<HostArray>& known = cached->segment.values[port.in_segment].known) {
      outputs[port.in_file] = with_known(value_on_host(*known), true);
    }
  }
  if (outputs.size() < cached->segment.outputs.size()) {
    const SegmentJob job = job_for(frame, cached);
    std::optional<RunValues> sent =
        is_callers_thread_ ? dispatcher.try_to_replay(job) : dispatcher.send(job);
    if (!sent) {
      return on_another_thread();
    }
    outputs.merge(*sent);
  }
  if (goal_ == Goal::preparation) {
    frames_.clear();
    return wait_for_device();
  }
  for (const auto& [output, input] : cached->passed_through) {
    outputs[output] = frame.values.at(input);
  }
  frame.values.merge(outputs);
  frame.keep_only(cached->live_at_end);
  frame.next = cached->segment.end;
  frame.before = cached;
  return std::nullopt;
}

Wait Interpreter::await_values(Frame& frame) {
  const std::vector<ValueId>& awaited = frame.before->segment.awaited;
  std::vector<ValueRef> values;
  values.reserve(awaited.size());
  for (const ValueId id : awaited) {
    values.push_back(frame.values.at(id));
  }
  if (Wait wait = fetch(values)) {
    return wait;
  }
  for (std::size_t index = 0; index < awaited.size(); ++index) {
    frame.values[awaited[index]] = with_known(values[index], true);
  }
  frame.before = nullptr;
  return std::nullopt;
}

Wait Interpreter::deliver(std::vector<ValueRef> outputs) {
  begin_sending();
  for (ValueRef& output : outputs) {
    if (goal_ == Goal::host_outputs || goal_ == Goal::batch_outputs) {
      download(session_->stream(), output, outstanding_);
    } else if (goal_ == Goal::device_outputs && !std::exchange(output->is_own, false)) {
      output = std::make_shared<RunValue>(*output);  // The graph may give it twice.
      make_own(session_->stream(), *output, outstanding_);
    }
  }
  outputs_ = std::move(outputs);
  return wait_for_device();
}

Future<void> Interpreter::abandon() {
  frames_.clear();
  outputs_.clear();
  // After a restart nothing is left to wait for, and a new request would be held.
  if (has_sent_ && session_->generation() == generation_) {
    return when_all(outstanding_.settled(), session_->stream().synchronize());
  }
  return outstanding_.settled();
}

Error Interpreter::first_failure(const Error& thrown) {
  const Result<void> earlier = guarded([&] {
    outstanding_.collect();
    return Result<void>{};
  });
  Error error = earlier ? thrown : earlier.error();
  while (error.code == ErrorCode::dependency_failed && error.cause) {
    error = Error(*error.cause);
  }
  if (error.code == ErrorCode::stale_handle && session_->generation() != generation_) {
    return caused_by(ErrorCode::device_lost, "the device has restarted during the run",
                     std::make_shared<const Error>(error));
  }
  return error;
}

}  // namespace cuactor::detail::ir
