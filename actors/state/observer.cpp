#include <algorithm>
#include <chrono>
#include <iterator>

#include <cuactor/actors/state/observer.hpp>
#include <cuactor/actors/state/stream_record.hpp>
#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/queue/budget.hpp>
#include <cuactor/messages/tensor/storage.hpp>

namespace cuactor::detail {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_request_names = 256;
constexpr std::size_t most_traced_tensors = 8;

/// The name itself while there is room for it among `names`.
const std::string& admitted(std::set<std::string>& names, const std::string& name,
                            std::size_t most) {
  static const auto* const other = new std::string("(other)");  // Requests settle during `exit`.
  const auto found = names.size() < most ? names.insert(name).first : names.find(name);
  return found == names.end() ? *other : *found;
}

std::string tensors_of(const Box& box) {
  std::string text;
  for (std::size_t index = 0; index < box.operands().size(); ++index) {
    if (index == most_traced_tensors) {
      return text + "; ...";
    }
    // An event's token, and a graph's, have no elements.
    if (const TensorView& tensor = box.arguments().tensors[index];
        box.operands()[index].storage && box.operands()[index].storage->size() > 0) {
      fmt::format_to(std::back_inserter(text), "{}{}: {} {}", text.empty() ? "" : "; ",
                     printable(box.operands()[index].role.name), to_string(tensor.dtype),
                     to_string(tensor.shape));
    }
  }
  return text;
}

}  // namespace

TimeHistogram empty_histogram() {
  TimeHistogram histogram;
  for (std::chrono::nanoseconds decade = 10us; decade < 10s; decade *= 10) {
    histogram.buckets.insert(histogram.buckets.end(), {{decade}, {decade * 5 / 2}, {decade * 5}});
  }
  histogram.buckets.push_back({10s});
  return histogram;
}

void add_time(TimeHistogram& histogram, std::chrono::nanoseconds time) {
  for (TimeHistogram::Bucket& bucket : histogram.buckets) {
    bucket.count += time <= bucket.limit ? 1 : 0;
  }
  ++histogram.count;
  histogram.sum += time;
}

/// Follows one request. `withdrawn` may run beside `note_launch`, so the two share no member.
class Observer::Watch final : public CompletionListener {
 public:
  Watch(Observer& observer, const StreamRecord& stream, const Box& box)
      : observer_(&observer), stream_(&stream) {
    const std::shared_ptr<Budget> client = stream.budget();
    seen_ = {.client = client ? printable(client->owner()) : "",
             .request = printable(box.name()),
             .tensors = observer.options_.trace_length > 0 ? tensors_of(box) : "",
             .label = box.label(),
             .place = {.stream = stream.id()},
             .sent = Clock::now()};
    if (observer.options_.metrics && box.purpose() == Purpose::allocation) {
      pending_bytes_ = box.arguments().tensors[0].bytes();
      const std::scoped_lock lock(observer.mutex_);
      observer.state_of(stream.id()).pending_bytes += pending_bytes_;
    }
  }

  static Watch* of(const Queued& request) { return static_cast<Watch*>(request.box->listener()); }

  /// A request that only waited is launched anew by its next call.
  void note_launch(const Queued& request, Clock::time_point start, Progress progress) {
    if (!has_begun_) {
      seen_.launched = start;
      seen_.place.sequence = request.sequence;
      dependencies_ = request.dependencies;
    }
    if (progress == Progress::polling || progress == Progress::waiting) {
      return;
    }
    has_begun_ = true;
    if (pending_bytes_ > 0) {
      const std::scoped_lock lock(observer_->mutex_);
      observer_->state_of(stream_->id()).pending_bytes -= std::exchange(pending_bytes_, 0);
    }
  }

  /// `sharers` are this request and those after it in its graph.
  void note_segment(std::size_t sharers) {
    seen_.in_automatic_graph = true;
    sharers_ = sharers;
  }

  void withdrawn(const Error& error) override {
    seen_.error = error.code;
    is_counted_ = true;
    const std::scoped_lock lock(observer_->mutex_);
    observer_->count(seen_);
  }

  void ended(const Result<void>& outcome) override {
    if (!is_counted_ && !outcome) {
      seen_.error = outcome.error().code;
    }
    const std::scoped_lock lock(observer_->mutex_);
    StreamState& state = observer_->state_of(stream_->id());
    state.pending_bytes -= std::exchange(pending_bytes_, 0);
    seen_.started = seen_.ended = Clock::now();
    if (seen_.place.sequence != 0) {
      find_times(state);
    }
    if (!is_counted_) {
      observer_->count(seen_);
    }
    observer_->keep(std::move(seen_));
  }

 private:
  /// When another stream's request was seen finished: `now` if its actor has not looked yet, and
  /// zero if that is too long ago to matter.
  Clock::time_point end_of(const StreamRecord& stream, std::uint64_t sequence,
                           Clock::time_point now) {
    const auto& ends = observer_->state_of(stream.id()).ends;
    if (const End& end = ends[sequence % ends.size()]; end.sequence == sequence) {
      return end.time;
    }
    return stream.settled() >= sequence ? Clock::time_point{} : now;
  }

  void find_times(StreamState& state) {
    const Clock::time_point now = seen_.ended;
    seen_.started = std::max(seen_.launched, state.last_end);
    for (const auto [queue, sequence] : dependencies_) {
      if (const StreamRecord& stream = StreamRecord::of(*queue);
          &stream.device() == &stream_->device()) {
        seen_.started = std::max(seen_.started, end_of(stream, sequence, now));
        seen_.dependencies.push_back({stream.id(), sequence});
      }
    }
    seen_.ended = seen_.started + ((now - seen_.started) / static_cast<Clock::rep>(sharers_));
    state.last_end = seen_.ended;
    state.ends[seen_.place.sequence % state.ends.size()] = {seen_.place.sequence, seen_.ended};
  }

  Observer* observer_;
  const StreamRecord* stream_;
  TraceSpan seen_;
  std::vector<Position> dependencies_;
  std::size_t pending_bytes_ = 0;
  std::size_t sharers_ = 1;
  bool has_begun_ = false;
  bool is_counted_ = false;
};

std::unique_ptr<CompletionListener> Observer::listener(const StreamRecord& stream, const Box& box) {
  return std::make_unique<Watch>(*this, stream, box);
}

void Observer::note_launch(const Queued& request, Clock::time_point start,
                           const Result<Progress>& progress) {
  if (Watch* watch = Watch::of(request)) {
    watch->note_launch(request, start, progress ? *progress : Progress::skipped);
  }
}

void Observer::note_segment(const std::deque<Queued>& backlog, std::size_t count,
                            Clock::time_point start) {
  for (std::size_t index = 0; index < count; ++index) {
    if (Watch* watch = Watch::of(backlog[index])) {
      watch->note_launch(backlog[index], start, Progress::launched);
      watch->note_segment(count - index);
    }
  }
}

void Observer::add_passing_client(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  passing_clients_.insert(printable(name));
}

void Observer::remove_passing_client(const std::string& name) {
  const std::string label = printable(name);
  const std::scoped_lock lock(mutex_);
  passing_clients_.erase(passing_clients_.find(label));
  if (!passing_clients_.contains(label)) {
    tallies_.erase(label);
    client_names_.erase(label);
    batches_.erase(label);
    batcher_names_.erase(label);
  }
}

RequestStatistics& Observer::tally_of(const TraceSpan& request) {
  const std::string& client = request.client.empty() || passing_clients_.contains(request.client)
                                  ? request.client
                                  : admitted(client_names_, request.client, options_.most_clients);
  const std::string& name = admitted(request_names_, request.request, most_request_names);
  const auto [entry, is_new] = tallies_[client].try_emplace(name);
  if (is_new) {
    entry->second = {.client = client,
                     .request = name,
                     .queue_time = empty_histogram(),
                     .run_time = empty_histogram()};
  }
  return entry->second;
}

void Observer::count(const TraceSpan& request) {
  if (!options_.metrics) {
    return;
  }
  RequestStatistics& tally = tally_of(request);
  if (request.error) {
    ++tally.failed[*request.error];
    return;
  }
  ++tally.succeeded;
  add_time(tally.queue_time, request.started - request.sent);
  add_time(tally.run_time, request.ended - request.started);
}

void Observer::keep(TraceSpan request) {
  if (options_.trace_length == 0) {
    return;
  }
  if (trace_.size() == options_.trace_length) {
    trace_.pop_front();
    ++forgotten_;
  }
  trace_.push_back(std::move(request));
}

BatchCounts& BatchCounts::operator+=(const BatchCounts& more) {
  batches += more.batches;
  inputs += more.inputs;
  rows += more.rows;
  unused_rows += more.unused_rows;
  retries += more.retries;
  overloaded += more.overloaded;
  return *this;
}

BatchTally& Observer::batches_of(const std::string& name) {
  const auto [entry, is_new] = batches_.try_emplace(
      passing_clients_.contains(name) ? name
                                      : admitted(batcher_names_, name, options_.most_clients));
  if (is_new) {
    entry->second = {.queue_time = empty_histogram(), .run_time = empty_histogram()};
  }
  return entry->second;
}

void Observer::count_batches(const std::string& name, const BatchCounts& counts,
                             const std::vector<std::chrono::nanoseconds>& queue_times) {
  const std::scoped_lock lock(mutex_);
  BatchTally& tally = batches_of(name);
  tally.counts += counts;
  for (const std::chrono::nanoseconds time : queue_times) {
    add_time(tally.queue_time, time);
  }
}

void Observer::time_batch(const std::string& name, std::chrono::nanoseconds run_time) {
  const std::scoped_lock lock(mutex_);
  add_time(batches_of(name).run_time, run_time);
}

std::map<std::string, BatchTally> Observer::batches() const {
  const std::scoped_lock lock(mutex_);
  return batches_;
}

std::size_t Observer::pending_bytes(std::size_t stream) const {
  const std::scoped_lock lock(mutex_);
  const auto found = streams_.find(stream);
  return found == streams_.end() ? 0 : found->second.pending_bytes;
}

std::vector<RequestStatistics> Observer::requests() const {
  std::vector<RequestStatistics> all;
  const std::scoped_lock lock(mutex_);
  for (const auto& client : tallies_) {
    for (const auto& request : client.second) {
      all.push_back(request.second);
    }
  }
  return all;
}

// A piece at a time, so that streams do not wait for the whole copy.
std::vector<TraceSpan> Observer::trace() const {
  constexpr std::uint64_t piece = 256;
  std::unique_lock lock(mutex_);
  std::uint64_t next = forgotten_;
  const std::uint64_t end = next + trace_.size();
  lock.unlock();
  std::vector<TraceSpan> copy;
  copy.reserve(end - next);
  while (next < end) {
    const std::scoped_lock copying(mutex_);
    next = std::max(next, forgotten_);
    for (const std::uint64_t last = std::min(next + piece, end); next < last; ++next) {
      copy.push_back(trace_[next - forgotten_]);
    }
  }
  return copy;
}

}  // namespace cuactor::detail
