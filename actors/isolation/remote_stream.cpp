#include <chrono>
#include <new>
#include <utility>

#include <cuactor/actors/isolation/remote_stream.hpp>

namespace cuactor::detail::isolation {
namespace {

struct RemoteEvent final : DeviceEvent {
  explicit RemoteEvent(bool is_timed) : timed(is_timed) {}

  Result<bool> query() override {
    if (latest.is_passed()) {
      return true;
    }
    CUACTOR_TRY(link->status());
    if (!latest.progress->passed()) {
      link->fail({ErrorCode::device_lost,
                  "the worker was ended, since it showed progress that was never asked for"});
    }
    return false;
  }

  Result<std::chrono::nanoseconds> time_since(DeviceEvent& earlier) override {
    const Result<wire::Id> from = static_cast<RemoteEvent&>(earlier).clock->id_in(*link);
    CUACTOR_TRY(from);
    const Result<std::uint64_t> time =
        link->call<std::uint64_t>("timing events", wire::Elapsed{*from, clock->id()});
    CUACTOR_TRY(time);
    return std::chrono::nanoseconds(static_cast<std::int64_t>(*time));
  }

  bool timed;
  std::shared_ptr<WorkerLink> link;
  StreamPoint latest;
  std::unique_ptr<RemoteObject> clock;
};

Result<std::shared_ptr<StreamPort>> make_stream_port(const std::shared_ptr<SharedMemory>& shared) {
  void* block = shared->take(sizeof(StreamPort));
  if (block == nullptr) {
    return Error{ErrorCode::out_of_memory, "the memory that is shared with the worker is full"};
  }
  return std::shared_ptr<StreamPort>(new (block) StreamPort,
                                     [shared](StreamPort* port) { shared->give_back(port); });
}

}  // namespace

std::unique_ptr<DeviceEvent> make_remote_event(bool timed) {
  return std::make_unique<RemoteEvent>(timed);
}

Result<std::unique_ptr<DeviceStream>> RemoteStream::start(std::shared_ptr<Remote> remote,
                                                          Priority priority) {
  auto stream = std::make_unique<RemoteStream>(std::move(remote));
  WorkerLink& link = stream->link();
  CUACTOR_TRY(link.status());
  const std::shared_ptr<SharedMemory>& shared = stream->remote().shared();
  const Result<std::shared_ptr<StreamPort>> port = make_stream_port(shared);
  CUACTOR_TRY(port);
  std::shared_ptr<StreamProgress> progress = link.list_stream(*port);
  if (const auto started =
          link.call("a stream's start",
                    wire::StartStream{progress->stream, priority, shared->offset_of(port->get())});
      !started) {
    link.unlist_stream(*progress);
    return started.error();
  }
  stream->progress_ = std::move(progress);
  return stream;
}

RemoteStream::~RemoteStream() {  // NOLINT(bugprone-exception-escape): only when out of host memory
  if (progress_) {
    if (has_unrecorded_ || !batch_.empty() || progress_->passed() != progress_->recorded.load()) {
      static_cast<void>(synchronize());
    }
    link().post(close_batch(wire::EndStream{}));
  }
}

Result<void> RemoteStream::status() const {
  if (captured_ != nullptr) {
    return Error{ErrorCode::device_error, "a stream that is being captured can only enqueue work"};
  }
  return link().status();
}

wire::Batch RemoteStream::close_batch(wire::Command last) {
  has_unrecorded_ = !std::holds_alternative<wire::Record>(last);
  batch_.push_back(std::move(last));
  return {progress_->stream, ++batches_, std::exchange(batch_, {})};
}

void RemoteStream::post_record(wire::Id clock, bool is_awaited) {
  wire::Bytes frame = wire::encode(
      wire::Order{0, close_batch(wire::Record{++progress_->recorded, clock, is_awaited})});
  const std::uint64_t poisons = remote_->poisons();
  const bool follows_poison = std::exchange(poisons_, poisons) != poisons;
  if (link().takes_orders() && (follows_poison || !progress_->port->try_to_put(batches_, frame))) {
    link().post_frame(std::move(frame));
  }
}

Result<void> RemoteStream::enqueue(wire::Work work) {
  CUACTOR_TRY(link().status());
  if (captured_ != nullptr) {
    captured_->push_back(std::move(work));
  } else {
    batch_.emplace_back(std::move(work));
  }
  return {};
}

Result<void> RemoteStream::prove(wire::Work work, std::atomic<bool>& proven) {
  if (proven || captured_ != nullptr) {
    return enqueue(std::move(work));
  }
  CUACTOR_TRY(link().call("a launch", close_batch(std::move(work))));
  proven = true;
  return {};
}

Result<void*> RemoteStream::allocate(std::size_t bytes) {
  CUACTOR_TRY(status());
  const char* what = "an allocation";
  const Result<std::uint64_t> address =
      link().call<std::uint64_t>(what, close_batch(wire::Allocate{bytes}));
  CUACTOR_TRY(address);
  if (*address == 0) {
    return nullptr;
  }
  void* here = remote_->address_here(*address);
  return here == nullptr ? Result<void*>(link().reject(what)) : here;
}

Result<void> RemoteStream::record(DeviceEvent& event) {
  CUACTOR_TRY(status());
  auto& recorded = static_cast<RemoteEvent&>(event);
  recorded.link = link().shared_from_this();
  if (recorded.timed) {
    recorded.clock = std::make_unique<RemoteObject>(link());
  }
  post_record(recorded.timed ? recorded.clock->id() : 0, false);
  recorded.latest = {progress_, progress_->recorded};
  return {};
}

Result<void> RemoteStream::wait(DeviceEvent& event) {
  CUACTOR_TRY(status());
  // An earlier worker is gone, with all its work.
  if (const auto& awaited = static_cast<RemoteEvent&>(event);
      !awaited.latest.is_passed() && awaited.link.get() == &link()) {
    batch_.emplace_back(wire::Wait{awaited.latest.progress->stream, awaited.latest.serial});
  }
  return {};
}

Result<void> RemoteStream::copy(void* to, const void* from, std::size_t bytes) {
  const Result<void*> destination = remote_->on_wire(to);
  CUACTOR_TRY(destination);
  const Result<void*> source = remote_->on_wire(from);
  CUACTOR_TRY(source);
  return enqueue(wire::Copy{*destination, *source, bytes});
}

Result<void> RemoteStream::zero(void* to, std::size_t bytes) {
  const Result<void*> destination = remote_->on_wire(to);
  CUACTOR_TRY(destination);
  return enqueue(wire::Zero{*destination, bytes});
}

Result<void> RemoteStream::launch(DeviceGraph& graph) {
  CUACTOR_TRY(status());
  auto& launched = static_cast<RemoteGraph&>(graph);
  const Result<wire::Id> id = launched.object.id_in(link());
  CUACTOR_TRY(id);
  std::erase_if(launched.launches, [this](const StreamPoint& earlier) {
    return earlier.progress == progress_ || earlier.is_passed();
  });
  launched.launches.push_back({progress_, progress_->recorded + 1});
  return enqueue(wire::LaunchGraph{*id});
}

Result<void> RemoteStream::synchronize() {
  CUACTOR_TRY(status());
  post_record(0, true);
  return link().wait_until_passed(*progress_, progress_->recorded);
}

// The worker keeps the old ones for as long as it must.
std::shared_ptr<void> RemoteStream::renew_handles() {
  batch_.emplace_back(wire::RenewHandles{});
  return nullptr;
}

}  // namespace cuactor::detail::isolation
