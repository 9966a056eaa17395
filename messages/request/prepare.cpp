#include <algorithm>
#include <optional>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/core/workspace.hpp>
#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/request/prepare.hpp>
#include <cuactor/messages/request/request_kind.hpp>
#include <cuactor/messages/tensor/storage.hpp>

namespace cuactor::detail {
namespace {

/// How far a tensor's first element lies past an aligned address.
std::size_t misalignment(const TensorView& tensor) {
  return static_cast<std::size_t>(tensor.offset) * size_of(tensor.dtype) % block_alignment;
}

std::size_t room_for(const TensorView& tensor) {
  const std::size_t bytes =
      misalignment(tensor) + (static_cast<std::size_t>(tensor.extent()) * size_of(tensor.dtype));
  return tensor.present ? aligned_size(bytes) : 0;
}

/// Builds another request's plan and tries it on scratch memory, which makes the stream's library
/// handles and loads the plan's kernels. It has no operands, so it waits for no other stream.
class PrepareBox final : public Box {
 public:
  PrepareBox(const Box& request, const SubmitQueue& queue)
      : Box(request.name(), {}),
        kind_(request.has_work() ? request.kind() : nullptr),
        trial_(request.arguments()),
        promise_(queue.strand()) {
    count_offsets_from_aligned_addresses(request);
    // The inputs share one region of zeros, and the outputs follow it.
    for (std::size_t index = 0; index < trial_.tensors.size(); ++index) {
      if (!request.operands()[index].is_written()) {
        tensor_bytes_ = std::max(tensor_bytes_, room_for(trial_.tensors[index]));
      }
    }
    for (std::size_t index = 0; index < trial_.tensors.size(); ++index) {
      const bool written = request.operands()[index].is_written();
      places_.push_back((written ? tensor_bytes_ : 0) + misalignment(trial_.tensors[index]));
      tensor_bytes_ += written ? room_for(trial_.tensors[index]) : 0;
      tensor_bytes_ = std::min(tensor_bytes_, beyond_any_device);
    }
    locate(0);
  }

  Future<PlanInfo> future() { return Futures::of(promise_); }
  [[nodiscard]] bool is_brief() const override { return false; }

 private:
  void count_offsets_from_aligned_addresses(const Box& request) {
    for (std::size_t index = 0; index < trial_.tensors.size(); ++index) {
      if (const Storage* storage = request.operands()[index].storage.get();
          storage != nullptr && storage->is_borrowed()) {
        TensorView& tensor = trial_.tensors[index];
        const auto start = reinterpret_cast<std::uintptr_t>(storage->address());
        tensor.offset += static_cast<std::int64_t>(start % block_alignment / size_of(tensor.dtype));
      }
    }
  }

  void locate(std::uintptr_t base) {
    for (std::size_t index = 0; index < places_.size(); ++index) {
      TensorView& tensor = trial_.tensors[index];
      tensor.data = tensor.present ? reinterpret_cast<void*>(base + places_[index]) : nullptr;
    }
  }

  Result<Progress> enqueue(Launcher& launcher) override {
    if (kind_ == nullptr) {
      info_.route = "nothing to run";
      return Progress::skipped;
    }
    if (trial_.custom_plan || !kind_->kernel->needs_plan(launcher.stream().backend())) {
      info_.route = "launched without a plan";
      return Progress::skipped;
    }
    const Result<Plan*> plan = launcher.plan(*kind_, trial_);
    CUACTOR_TRY(plan);
    if (*plan == nullptr) {
      return Progress::waiting;
    }
    info_ = {(*plan)->route(), fmt::to_string(fmt::join((*plan)->passed_over, "; ")),
             (*plan)->workspace_bytes()};
    return try_out(**plan, launcher);
  }

  Result<Progress> try_out(Plan& plan, Launcher& launcher) {
    Result<Memory> scratch = launcher.context().memory().allocate_for_trial(
        tensor_bytes_ + plan.workspace_bytes(), launcher.stream());
    if (!scratch && scratch.error().code == ErrorCode::out_of_memory) {
      return Progress::skipped;
    }
    CUACTOR_TRY(scratch);
    scratch_ = std::move(*scratch);
    locate(reinterpret_cast<std::uintptr_t>(scratch_.get()));
    CUACTOR_TRY(launcher.stream().zero(scratch_.get(), tensor_bytes_));
    CUACTOR_TRY(plan.run(launcher.stream(), trial_,
                         static_cast<std::byte*>(scratch_.get()) + tensor_bytes_));
    return Progress::launched;
  }

  void settle(const Result<void>& outcome, bool device_is_done) override {
    if (device_is_done) {
      scratch_.reset();
      trial_.custom_plan.reset();
    }
    promise_.settle(outcome ? Result<PlanInfo>(std::move(info_)) : outcome.error());
  }

  /// Null if the request has no work for the device.
  const RequestKind* kind_;
  Arguments trial_;
  std::vector<std::size_t> places_;
  std::size_t tensor_bytes_ = 0;
  Memory scratch_;
  PlanInfo info_;
  Promise<PlanInfo> promise_;
};

/// Takes a request in a stream's place, and sends the stream its preparation instead.
class Preparation final : public QueueProxy {
 public:
  explicit Preparation(SubmitQueue& stream) : QueueProxy(stream), recording_(stream.recording()) {}

  /// A `Recorder` may prepare for its own tensors, since a preparation touches none.
  Recording* recording() override { return recording_; }

  void enqueue(std::unique_ptr<Box> request) override {
    auto box = std::make_unique<PrepareBox>(*request, *this);
    future = box->future();
    request->finish({});
    share()->enqueue(std::move(box));
  }

  /// Empty if the request was refused.
  std::optional<Future<PlanInfo>> future;

 private:
  Recording* recording_;
};

}  // namespace

Future<PlanInfo> prepare(SubmitQueue& queue, void* request,
                         Future<void> (*submit)(SubmitQueue&, void*)) {
  Preparation preparation(queue);
  const Future<void> checked = submit(preparation, request);
  if (preparation.future) {
    return *std::move(preparation.future);
  }
  Promise<PlanInfo> promise(queue.strand());
  Future<PlanInfo> refused = Futures::of(promise);
  promise.settle(checked.get().error());
  return refused;
}

}  // namespace cuactor::detail
