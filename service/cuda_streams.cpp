#include <array>
#include <utility>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/request/recording.hpp>
#include <cuactor/service/cuda_streams.hpp>
#include <cuactor/service/handover.hpp>

namespace cuactor {
namespace detail {
namespace {

Result<CUstream_st*> handle_of(Launcher& launcher) {
  const Result<void*> handle = launcher.stream().native(Native::stream);
  CUACTOR_TRY(handle);
  return static_cast<CUstream_st*>(*handle);
}

class TakeoverBox final : public VoidBox {
 public:
  TakeoverBox(const char* name, const Field& region, std::unique_ptr<Fence> fence,
              const SubmitQueue& queue)
      : VoidBox(name, {&region, 1}, queue), fence_(std::move(fence)) {}

  [[nodiscard]] bool is_brief() const override { return fence_ == nullptr; }
  [[nodiscard]] bool touches_values() const override { return false; }
  [[nodiscard]] Purpose purpose() const override { return Purpose::wait; }

 private:
  Result<Progress> enqueue(Launcher& launcher) override {
    if (fence_) {
      const Result<CUstream_st*> stream = handle_of(launcher);
      CUACTOR_TRY(stream);
      CUACTOR_TRY(fence_->hold_back(*stream));
    }
    return Progress::skipped;
  }

  std::unique_ptr<Fence> fence_;
};

class HandoverBox final : public Box {
 public:
  HandoverBox(const char* name, std::span<const Field> fields, AtLaunch at_launch,
              bool settles_at_launch, const SubmitQueue& queue)
      : Box(name, fields),
        at_launch_(std::move(at_launch)),
        settles_at_launch_(settles_at_launch),
        promise_(queue.strand()) {}

  Future<void> future() { return Futures::of(promise_); }
  [[nodiscard]] bool is_brief() const override { return true; }

 private:
  Result<Progress> enqueue(Launcher& launcher) override {
    const Result<CUstream_st*> stream = handle_of(launcher);
    CUACTOR_TRY(stream);
    CUACTOR_TRY(at_launch_(*this, *stream));
    if (settles_at_launch_) {
      settle({}, false);
    }
    return Progress::skipped;
  }

  void settle(const Result<void>& outcome, bool /*device_is_done*/) override {
    at_launch_ = nullptr;
    promise_.settle(outcome);
  }

  AtLaunch at_launch_;
  bool settles_at_launch_;
  Promise<void> promise_;
};

// The other code may write the tensor, so this follows its readers too.
Future<void> send(SubmitQueue& queue, const char* name, TensorRef tensor, AtLaunch at_launch,
                  bool settles_at_launch) {
  TensorRef order = nothing_of(tensor);
  const std::array fields{Field{{"the tensor", Access::read}, &tensor}.optional(),
                          Field{{"the tensor", Access::write}, &order}.optional()};
  auto box =
      std::make_unique<HandoverBox>(name, fields, std::move(at_launch), settles_at_launch, queue);
  Future<void> future = box->future();
  dispatch(queue, std::move(box));
  return future;
}

// The fence is made here and now, since the request is launched when the handle may mean something
// else, or nothing.
Result<void> follow(SubmitQueue& queue, const char* name, Result<std::unique_ptr<Fence>> fence) {
  if (!fence) {
    return within(name, fence.error());
  }
  queue.enqueue(make_takeover(queue, name, {}, std::move(*fence)));
  return {};
}

Result<void> check_event(const char* name, const CUevent_st* event) {
  return event == nullptr ? invalid("{}: event is null", name) : Result<void>{};
}

}  // namespace

Result<std::shared_ptr<CudaInterop>> interop_of(SubmitQueue& queue, const char* name) {
  if (Recording* recording = queue.recording()) {
    return recording->refuse(failure(ErrorCode::unsupported, "{}: a graph cannot hold it", name));
  }
  if (queue.services().is_isolated()) {
    return failure(ErrorCode::unsupported,
                   "{}: the device is isolated, so its memory and streams are in another process; "
                   "copy instead, or open it with isolated = false",
                   name);
  }
  if (const Result<void> open = DeviceRecord::of(queue).status(); !open) {
    return within(name, open.error());
  }
  return CudaInterop::of(queue.services().context());
}

std::unique_ptr<VoidBox> make_takeover(const SubmitQueue& queue, const char* name, TensorRef region,
                                       std::unique_ptr<Fence> fence) {
  return std::make_unique<TakeoverBox>(
      name, Field{{"the tensor", Access::write}, &region}.optional(), std::move(fence), queue);
}

Future<void> send_handover(SubmitQueue& queue, const char* name, TensorRef tensor,
                           AtLaunch at_launch) {
  return send(queue, name, std::move(tensor), std::move(at_launch), false);
}

// The caller waits, instead of its stream waiting for a value that ours writes later. That would
// deadlock with any CUDA call that waits for the whole device, such as the loading of a kernel.
Result<void> hand_over(SubmitQueue& queue, const char* name, TensorRef tensor, AtLaunch at_launch,
                       const CudaInterop& interop) {
  if (thread_role == ThreadRole::stream_actor) {
    return invalid("{}: it is called while a request is launched, which could hang its stream",
                   name);
  }
  return send(queue, name, std::move(tensor), std::move(at_launch), interop.has_streams()).get();
}

Result<void> hand_over_to(CUstream_st* consumer, SubmitQueue& queue, const char* name,
                          TensorRef tensor, const AtLaunch& at_launch, CudaInterop& interop) {
  std::unique_ptr<Fence> fence;
  const auto make_fence = [&](const Box& box, CUstream_st* own) -> Result<void> {
    Result<std::unique_ptr<Fence>> made = interop.fence_after(own);
    CUACTOR_TRY(made);
    fence = std::move(*made);
    return at_launch ? at_launch(box, own) : Result<void>{};
  };
  CUACTOR_TRY(hand_over(queue, name, std::move(tensor), make_fence, interop));
  // On this thread, since `consumer` may be its own default stream.
  const Result<void> held = fence ? fence->hold_back(consumer) : Result<void>{};
  return held ? held : within(name, held.error());
}

}  // namespace detail

Result<void> wait_for_cuda_stream(const Sender& sender, CUstream_st* stream) {
  const char* name = "wait_for_cuda_stream";
  detail::SubmitQueue& queue = detail::Senders::queue(sender);
  const auto interop = detail::interop_of(queue, name);
  CUACTOR_TRY(interop);
  return detail::follow(queue, name, (*interop)->fence_after(stream));
}

Result<void> wait_for_cuda_event(const Sender& sender, CUevent_st* event) {
  const char* name = "wait_for_cuda_event";
  detail::SubmitQueue& queue = detail::Senders::queue(sender);
  const auto interop = detail::interop_of(queue, name);
  CUACTOR_TRY(interop);
  CUACTOR_TRY(detail::check_event(name, event));
  return detail::follow(queue, name,
                        (*interop)->fence_at(event, detail::StreamRecord::of(queue).id()));
}

Result<void> signal_cuda_stream(const Sender& sender, CUstream_st* stream) {
  const char* name = "signal_cuda_stream";
  detail::SubmitQueue& queue = detail::Senders::queue(sender);
  const auto interop = detail::interop_of(queue, name);
  CUACTOR_TRY(interop);
  return detail::hand_over_to(stream, queue, name, {}, nullptr, **interop);
}

Result<void> signal_cuda_event(const Sender& sender, CUevent_st* event) {
  const char* name = "signal_cuda_event";
  detail::SubmitQueue& queue = detail::Senders::queue(sender);
  const auto interop = detail::interop_of(queue, name);
  CUACTOR_TRY(interop);
  CUACTOR_TRY(detail::check_event(name, event));
  const auto record = [&](const detail::Box& /*box*/, CUstream_st* own) {
    return (*interop)->record(event, own);
  };
  return detail::hand_over(queue, name, {}, record, **interop);
}

}  // namespace cuactor
