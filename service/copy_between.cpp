// A copy between devices is a download on one and an upload on the other. The download writes a
// token that the upload reads, and has its place in the order first. So, as within a device, every
// request waits only for earlier ones, and no cycle can form.

#include <array>
#include <new>
#include <utility>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/ops/copy.hpp>
#include <cuactor/messages/request/recording.hpp>
#include <cuactor/messages/request/request_kind.hpp>
#include <cuactor/messages/tensor/storage.hpp>
#include <cuactor/messages/transfer/transfer_box.hpp>
#include <cuactor/service/copy_between.hpp>

namespace cuactor::detail {
namespace {

constexpr const char* copy_name = "copy_between";
/// Pinning more would hold the stream up for longer than staging it in chunks does.
constexpr std::size_t most_pinned_bytes = std::size_t{64} << 20U;

/// The host memory between the two devices. It is taken when the download is launched.
struct Relay {
  std::size_t bytes = 0;
  Memory memory{};
  bool is_pinned = false;

  // Copies that wait for a slow destination must leave pinned memory for other requests.
  void allocate(const DeviceRecord& device) {
    const std::shared_ptr<Context> context = device.context();
    if (bytes <= most_pinned_bytes &&
        context->pinned().live_bytes() + bytes <= device.options().pinned_limit / 4) {
      if (Result<Memory> pinned = context->pinned().allocate(bytes)) {
        memory = std::move(*pinned);
        is_pinned = true;
        return;
      }
    }
    memory = Memory(::operator new(bytes), [](void* block) { ::operator delete(block); });
  }
};

class RelaySide final : public HostSide {
 public:
  /// `is_direct` says whether the source's pinned memory serves as this device's.
  RelaySide(std::shared_ptr<Relay> relay, std::size_t count, SubmitQueue& queue, bool is_direct)
      : relay_(std::move(relay)),
        count_(count),
        device_(&DeviceRecord::of(queue)),
        is_direct_(is_direct),
        promise_(queue.strand()) {}

  Future<void> future() { return Futures::of(promise_); }
  [[nodiscard]] std::size_t size() const override { return count_; }
  [[nodiscard]] const PinnedAllocator* pinned_pool() const override {
    return is_direct_ && relay_->is_pinned ? &device_->context()->pinned() : nullptr;
  }
  [[nodiscard]] bool is_at_hand() const override { return false; }
  void* data(std::size_t /*count*/) override {
    if (!relay_->memory) {
      relay_->allocate(*device_);
    }
    return relay_->memory.get();
  }
  void settle(const Result<void>& outcome, bool /*hand_back*/) override {
    if (outcome && relay_->is_pinned) {
      relay_.reset();  // First, so that whoever sees the future settle finds the memory free.
    }
    promise_.settle(outcome);
  }

 private:
  std::shared_ptr<Relay> relay_;
  std::size_t count_;
  DeviceRecord* device_;
  bool is_direct_;
  Promise<void> promise_;
};

/// CUDA's pinned memory is portable, and a mock can read any. A worker reaches only its own.
bool shares_pinned_memory(const DeviceServices& source, const DeviceServices& destination) {
  return !destination.is_isolated() &&
         (destination.properties().backend == Backend::mock ||
          (!source.is_isolated() && source.properties().backend == Backend::cuda));
}

Result<void> check_tensor(const char* name, const TensorRef& tensor, SubmitQueue& queue) {
  CUACTOR_TRY(check_usable(name, tensor));
  return check_storage(name, *tensor.storage, queue);
}

Result<void> check_copy(SubmitQueue& from, const TensorRef& source, SubmitQueue& to,
                        const TensorRef& destination) {
  if (from.recording() != nullptr || to.recording() != nullptr) {
    return Error{ErrorCode::unsupported, "a graph cannot hold a copy between two devices"};
  }
  CUACTOR_TRY(check_tensor("source", source, from));
  CUACTOR_TRY(check_tensor("destination", destination, to));
  if (source.dtype != destination.dtype) {
    return invalid("source holds {}, but destination holds {}", to_string(source.dtype),
                   to_string(destination.dtype));
  }
  if (source.layout.shape != destination.layout.shape) {
    return invalid("source has shape {}, but destination has {}", source.layout.shape,
                   destination.layout.shape);
  }
  const Result<void> open = DeviceRecord::of(from).status();
  return open ? open : within("on the source's side", open.error());
}

// A restart's hooks overtake the requests that it holds. So if the download were held, a hook that
// reloads from the other device could wait behind the upload for ever.
Result<void> send_download(SubmitQueue& from, std::unique_ptr<Box> box,
                           const SendOptions& options) {
  DeviceRecord& device = DeviceRecord::of(from);
  const std::uint64_t generation = device.generation();
  if (!device.supervision().restarting_since() || device.recovery().lets_pass(from)) {
    dispatch(SendScope(from, options, WhenFull::wait).queue(), std::move(box));
    if (device.generation() == generation) {
      return {};
    }
  }
  return Error{ErrorCode::device_lost, "the source's device has failed, and is restarted"};
}

void wake_after(Future<void> downloaded, std::shared_ptr<SubmitQueue> stream) {
  Futures::observe(std::move(downloaded), [stream = std::move(stream)](const Result<void>& done) {
    if (done) {
      stream->wake();
    } else {  // Elsewhere, since a request that is withdrawn settles under a lock.
      ThreadPool::for_devices().post([stream] { stream->wake(); });
    }
  });
}

}  // namespace

Future<void> copy_between(const Sender& from, TensorRef source, const Sender& to,
                          TensorRef destination, const SendOptions& options) {
  SubmitQueue& reader = Senders::queue(from);
  SubmitQueue& writer = Senders::queue(to);
  const SendScope scope(writer, options, WhenFull::wait);
  const Field read{{.name = "source", .access = Access::read, .rule = DTypeRule::shared}, &source};
  const Field written{{.name = "destination", .access = Access::write, .rule = DTypeRule::shared},
                      &destination};
  if (&reader.services() == &writer.services()) {
    return submit_call(scope.queue(), copy_kind, {read.in_place(), written});
  }

  Result<void> status = check_copy(reader, source, writer, destination);
  const auto count = static_cast<std::size_t>(destination.layout.count());
  auto relay = std::make_shared<Relay>(Relay{count * size_of(destination.dtype)});
  auto filling = std::make_unique<RelaySide>(relay, count, reader, true);
  auto emptying = std::make_unique<RelaySide>(
      std::move(relay), count, writer, shares_pinned_memory(reader.services(), writer.services()));
  const Future<void> downloaded = filling->future();
  Future<void> uploaded = emptying->future();

  TensorRef token{.storage = Storage::make_token(reader)};
  TensorRef same_token = token;
  std::unique_ptr<Box> upload =
      make_transfer_box(copy_name, std::array{written, Field{{"the download"}, &same_token}},
                        std::move(emptying), downloaded);
  status = status ? check_aliasing(upload->operands(), upload->arguments()) : status;
  if (status) {
    const std::array fields{read, Field{{"the download", Access::write}, &token}};
    status =
        send_download(reader, make_transfer_box("CopyToHost", fields, std::move(filling)), options);
  }
  if (!status) {
    if (Recording* recording = reader.recording()) {
      recording->refuse(within(copy_name, status.error()));
    }
    fail_bypassed_recording(reader, copy_name, "source", source.storage.get());
    refuse(scope.queue(), *upload, status.error());
    return uploaded;
  }
  wake_after(downloaded, writer.share());
  // Not `dispatch`, which would refuse the other device's token.
  scope.queue().enqueue(std::move(upload));
  return uploaded;
}

}  // namespace cuactor::detail
