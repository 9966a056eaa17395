#include <algorithm>
#include <utility>

#include <cuactor/base/async/when_all.hpp>
#include <cuactor/messages/ops/copy.hpp>
#include <cuactor/messages/queue/submit_queue.hpp>
#include <cuactor/models/run/dispatcher.hpp>
#include <cuactor/service/batching/rows.hpp>

namespace cuactor::detail::ir {

Dispatcher::Dispatcher(const Stream& stream, const ModelOptions& options,
                       std::map<ValueId, AnyTensor> weights)
    : stream_(&stream),
      has_graphs_(options.graph_cache_size > 0),
      generation_(Senders::queue(stream).services().generation()),
      constants_(stream, std::move(weights)),
      pool_(stream),
      held_(options.segment_cache_size),
      graphs_(options.graph_cache_size) {}

bool Dispatcher::is_spoilt() const {
  return constants_.has_failed() || generation_ != Senders::queue(*stream_).services().generation();
}

void Dispatcher::clear() {
  generation_ = Senders::queue(*stream_).services().generation();
  graphs_.take_all();
  held_.take_all();
  constants_.clear();
  pool_ = GraphPool(*stream_);
}

void Dispatcher::drop_failures() {
  if (is_spoilt()) {
    clear();
  }
  graphs_.take_if([](const auto& recorded) { return recorded->has_failed(); });
}

Future<void> Dispatcher::drop_caches() {
  const std::scoped_lock lock(mutex_);
  clear();
  return when_all(recordings_, stream_->synchronize());
}

RecordedSegment* Dispatcher::built_graph(const SegmentJob& job) {
  const auto* found = job.may_replay ? graphs_.find(job.cached->id) : nullptr;
  return found != nullptr && (*found)->is_built() ? found->get() : nullptr;
}

std::optional<RunValues> Dispatcher::try_to_replay(const SegmentJob& job) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  RecordedSegment* recorded = lock && !is_spoilt() ? built_graph(job) : nullptr;
  if (recorded == nullptr) {
    return std::nullopt;
  }
  return take_outputs(job, recorded->replay(*stream_, job.inputs, job.label), true);
}

RunValues Dispatcher::send(const SegmentJob& job) {
  const std::scoped_lock lock(mutex_);
  drop_failures();
  if (RecordedSegment* recorded = built_graph(job)) {
    return take_outputs(job, recorded->replay(*stream_, job.inputs, job.label), true);
  }
  RunValues outputs = take_outputs(job, send_plainly(job), false);
  // One recording at a time, since each builds plans and may need a larger arena.
  if (job.may_record && ++job.cached->plain_runs >= job.cached->runs_before_recording &&
      Futures::is_ready(recordings_)) {
    start_recording(*job.cached);
  }
  return outputs;
}

Future<void> Dispatcher::record(const CachedSegment& cached) {
  const std::scoped_lock lock(mutex_);
  drop_failures();
  return start_recording(cached);
}

Future<void> Dispatcher::start_recording(const CachedSegment& cached) {
  if (!has_graphs_ || cached.segment.order.empty()) {
    return Futures::settled<void>({});
  }
  if (const auto* found = graphs_.find(cached.id)) {
    return (*found)->settled();
  }
  // If it comes to this again, the graph has failed or was dropped. That must not happen often.
  constexpr std::uint64_t longest_wait = 1024;
  cached.plain_runs = 0;
  cached.runs_before_recording = std::min(4 * cached.runs_before_recording, longest_wait);

  auto recorded = std::make_unique<RecordedSegment>(*stream_, cached.segment, constants_, pool_);
  Future<void> settled = recorded->settled();
  recordings_ = when_all(recordings_, settled);
  graphs_.insert(cached.id, std::move(recorded));
  return settled;
}

SentSegment Dispatcher::send_plainly(const SegmentJob& job) {
  if (held_.find(job.cached->id) == nullptr) {
    held_.insert(job.cached->id, {});
  }
  std::vector<AnyTensor> inputs;
  inputs.reserve(job.inputs.size());
  for (const ValueRef& input : job.inputs) {
    inputs.push_back(on_device(*stream_, *input));
  }
  return send_segment(*stream_, job.cached->segment, std::move(inputs), constants_,
                      *held_.peek(job.cached->id), job.watch ? job.watch() : AfterStep{});
}

SubmitQueue& Dispatcher::second_stream() {
  if (!downloads_) {
    DeviceRecord& device = DeviceRecord::of(Senders::queue(*stream_));
    downloads_ = device.stream_table().lease(Priority::normal, device.options().queue);
  }
  return *downloads_;
}

// A large download would keep the next batch off the model's stream. So the value is copied on the
// device, which is quick, and a second stream takes the copy to pinned memory.
bool Dispatcher::download_aside(const ValueRef& value, Outstanding& outstanding) {
  DeviceRecord& device = DeviceRecord::of(Senders::queue(*stream_));
  const std::size_t bytes = byte_count(value->dtype, value->shape);
  const std::optional<Pinned> block = pinned_if_large(device, bytes);
  if (!block) {
    return false;
  }
  if (!value->is_own) {
    make_own(*stream_, *value, outstanding);
  }
  outstanding.add(transfer_rows(
      second_stream(), {{"source", Access::read}, &Tensors::ref(value->tensor)}, {*block}));
  // Nothing reads it before `outstanding` is collected, since it is the end of the run.
  value->host =
      HostArray(value->dtype, value->shape, {PinnedRow{*block}.data(), bytes}, block->memory);
  return true;
}

// Even a tiny download holds up the stream's next kernel for over 10 µs. So while replays follow
// each other with nothing else to download, their statuses go by way of the second stream.
void Dispatcher::download_statuses(const SegmentJob& job, const Tensor<std::int64_t>& statuses,
                                   bool is_reused) {
  const bool goes_aside = is_reused && job.for_host.empty() && !Futures::is_ready(last_statuses_);
  CopyToHost<std::int64_t> request{
      .source = goes_aside ? stream_->compute(Copy<std::int64_t>{statuses}) : statuses};
  auto downloaded = detail::submit<std::int64_t, std::vector<std::int64_t>>(
      goes_aside ? second_stream() : Senders::queue(*stream_), request);
  last_statuses_ = join({Futures::shared_state(downloaded)});
  job.outstanding->add(std::move(downloaded),
                       [cached = job.cached](const std::vector<std::int64_t>& values) {
                         check_statuses(cached->segment, values).value();
                       });
}

RunValues Dispatcher::take_outputs(const SegmentJob& job, const SentSegment& sent, bool is_reused) {
  if (sent.statuses.is_set() && job.checks_indices) {
    download_statuses(job, sent.statuses, is_reused);
  }
  const Segment& segment = job.cached->segment;
  RunValues outputs;
  for (std::size_t index = 0; index < segment.outputs.size(); ++index) {
    const Port& port = segment.outputs[index];
    const Value& value = segment.values[port.in_segment];
    if (value.known) {
      continue;
    }
    const ValueRef& output = outputs[port.in_file] = value_on_device(sent.outputs[index]);
    if (output->dtype != value.dtype) {
      output->dtype = value.dtype;
      make_own(*stream_, *output, *job.outstanding);  // The graph has left its cast to this copy.
    }
    if (std::ranges::find(job.for_host, port.in_file) != job.for_host.end()) {
      if (!job.is_batch || !download_aside(output, *job.outstanding)) {
        download(*stream_, output, *job.outstanding);
      }
      output->tensor = {};
    } else if (is_reused && !value.is_constant && !output->is_own) {
      make_own(*stream_, *output, *job.outstanding);
    }
  }
  return outputs;
}

}  // namespace cuactor::detail::ir
