#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/device/cuda/check.hpp>
#include <cuactor/device/cuda/cuda_context.hpp>
#include <cuactor/device/cuda_interop.hpp>

namespace cuactor::detail {
namespace {

/// Calls `function`, which returns a `Result`, with the context current.
template <class Function>
auto in_context(const PrimaryContext& primary, const Function& function) -> decltype(function()) {
  if (process_is_exiting()) {
    return refused_at_exit();
  }
  const PrimaryContext::Scope scope(primary);
  return function();
}

/// An event that is recorded there belongs to the graph, and a wait for ours would end the capture.
Result<void> check_not_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  const cudaError_t asked = cudaStreamIsCapturing(stream, &status);
  if (asked == cudaErrorStreamCaptureImplicit) {
    cudaGetLastError();
    return invalid("the legacy CUDA stream is unusable while a blocking stream is being captured");
  }
  CUACTOR_TRY(check(asked, "cudaStreamIsCapturing"));
  if (status != cudaStreamCaptureStatusNone) {
    return invalid("the CUDA stream is being captured into a graph");
  }
  return {};
}

Result<bool> query(cudaEvent_t event) {
  const cudaError_t status = cudaEventQuery(event);
  if (status != cudaErrorNotReady) {
    CUACTOR_TRY(check(status, "cudaEventQuery"));
  } else if (cudaPeekAtLastError() == cudaErrorNotReady) {
    cudaGetLastError();  // Any other is the application's to find.
  }
  return status == cudaSuccess;
}

Result<void> record_on(cudaEvent_t event, cudaStream_t stream) {
  const cudaError_t status = cudaEventRecord(event, stream);
  return check(status, status == cudaErrorInvalidResourceHandle
                           ? "cudaEventRecord, which needs a stream and an event of this GPU,"
                           : "cudaEventRecord");
}

class CudaFence final : public Fence {
 public:
  CudaFence(cudaEvent_t event, const PrimaryContext& primary) : event_(event), primary_(primary) {}
  ~CudaFence() override {
    if (!process_is_exiting()) {
      const PrimaryContext::Scope scope(primary_);
      event_.reset();
    }
  }

  [[nodiscard]] Result<bool> is_passed() const override {
    return in_context(primary_, [&] { return query(event_.get()); });
  }

  Result<void> hold_back(cudaStream_t stream) const override {
    return in_context(primary_, [&]() -> Result<void> {
      CUACTOR_TRY(check_not_capturing(stream));
      return check(cudaStreamWaitEvent(stream, event_.get(), 0), "cudaStreamWaitEvent");
    });
  }

 private:
  Owned<cudaEvent_t, cudaEventDestroy> event_;
  PrimaryContext primary_;
};

class GpuInterop final : public CudaInterop {
 public:
  using Fenced = Result<std::unique_ptr<Fence>>;

  explicit GpuInterop(std::shared_ptr<Context> context)
      : context_(std::move(context)), primary_(as_cuda(*context_).primary()) {}

  [[nodiscard]] bool has_streams() const override { return true; }

  Result<void> check_memory(const void* start, std::size_t bytes) override {
    return in_context(primary_, [&]() -> Result<void> {
      CUACTOR_TRY(check_address("data", start));
      return check_address("the last element", static_cast<const std::byte*>(start) + (bytes - 1));
    });
  }

  Fenced fence_after(cudaStream_t stream) override {
    return in_context(primary_, [&]() -> Fenced {
      CUACTOR_TRY(check_not_capturing(stream));
      return make_fence(stream);
    });
  }

  // CUDA cannot copy an event, but a wait refers to the recording of its moment.
  Fenced fence_at(cudaEvent_t event, std::size_t waiter) override {
    return in_context(primary_, [&]() -> Fenced {
      const Result<bool> passed = query(event);
      CUACTOR_TRY(passed);
      if (*passed) {
        return nullptr;
      }
      const Result<cudaStream_t> relay = as_cuda(*context_).relay_stream(waiter);
      CUACTOR_TRY(relay);
      CUACTOR_TRY(check(cudaStreamWaitEvent(*relay, event, 0), "cudaStreamWaitEvent"));
      return make_fence(*relay);
    });
  }

  Result<void> record(cudaEvent_t event, cudaStream_t stream) override {
    return in_context(primary_, [&] { return record_on(event, stream); });
  }

 private:
  Fenced make_fence(cudaStream_t stream) const {
    cudaEvent_t event = nullptr;
    CUACTOR_TRY(check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreate"));
    std::unique_ptr<Fence> fence = std::make_unique<CudaFence>(event, primary_);
    CUACTOR_TRY(record_on(event, stream));
    return fence;
  }

  Result<void> check_address(const char* name, const void* address) const {
    cudaPointerAttributes found{};
    if (const cudaError_t status = cudaPointerGetAttributes(&found, address);
        status == cudaErrorInvalidValue) {
      cudaGetLastError();
      found.type = cudaMemoryTypeUnregistered;
    } else {
      CUACTOR_TRY(check(status, "cudaPointerGetAttributes"));
    }
    if (found.type != cudaMemoryTypeDevice && found.type != cudaMemoryTypeManaged) {
      return invalid("{} is at {}, which is {}", name, address,
                     found.type == cudaMemoryTypeHost ? "pinned host memory, not device memory"
                                                      : "not device memory");
    }
    if (const int ordinal = context_->properties().ordinal;
        found.type == cudaMemoryTypeDevice && found.device != ordinal) {
      return invalid("{} is on GPU {}, but the device is GPU {}", name, found.device, ordinal);
    }
    return {};
  }

  std::shared_ptr<Context> context_;
  PrimaryContext primary_;
};

}  // namespace

std::shared_ptr<CudaInterop> make_gpu_interop(std::shared_ptr<Context> context) {
  return std::make_shared<GpuInterop>(std::move(context));
}

}  // namespace cuactor::detail
