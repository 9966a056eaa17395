#include <array>

#include <cuactor/base/stalling_call.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/cuda/check.hpp>
#include <cuactor/device/cuda/cuda_graph.hpp>
#include <cuactor/device/cuda/cuda_stream.hpp>

namespace cuactor::detail {
namespace {

struct CudaEvent : DeviceEvent {
  explicit CudaEvent(cudaEvent_t event) : handle(event) {}

  Result<bool> query() override {
    const cudaError_t status = cudaEventQuery(handle.get());
    if (status == cudaErrorNotReady) {
      cudaGetLastError();
      return false;
    }
    CUACTOR_TRY(check(status, "work on the device"));
    return true;
  }

  Result<std::chrono::nanoseconds> time_since(DeviceEvent& earlier) override {
    float milliseconds = 0;
    CUACTOR_TRY(
        check(cudaEventElapsedTime(&milliseconds, static_cast<CudaEvent&>(earlier).handle.get(),
                                   handle.get()),
              "cudaEventElapsedTime"));
    return std::chrono::round<std::chrono::nanoseconds>(
        std::chrono::duration<double, std::milli>(milliseconds));
  }

  Owned<cudaEvent_t, cudaEventDestroy> handle;
};

/// The application's threads hold it, and have no context of ours current.
struct TimedEvent final : CudaEvent {
  TimedEvent(cudaEvent_t event, const PrimaryContext& context)
      : CudaEvent(event), primary(context) {}
  ~TimedEvent() override {
    if (!process_is_exiting()) {
      const PrimaryContext::Scope scope(primary);
      handle.reset();
    }
  }

  Result<std::chrono::nanoseconds> time_since(DeviceEvent& earlier) override {
    if (process_is_exiting()) {
      return refused_at_exit();
    }
    const PrimaryContext::Scope scope(primary);
    return CudaEvent::time_since(earlier);
  }

  PrimaryContext primary;
};

cudaEvent_t handle_of(DeviceEvent& event) {
  return static_cast<CudaEvent&>(event).handle.get();
}

}  // namespace

Result<std::unique_ptr<DeviceEvent>> make_cuda_event() {
  cudaEvent_t event = nullptr;
  CUACTOR_TRY(check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreate"));
  return std::make_unique<CudaEvent>(event);
}

Result<std::unique_ptr<DeviceEvent>> make_timed_cuda_event(const PrimaryContext& primary) {
  cudaEvent_t event = nullptr;
  CUACTOR_TRY(check(cudaEventCreate(&event), "cudaEventCreate"));
  return std::make_unique<TimedEvent>(event, primary);
}

Result<std::unique_ptr<CudaStream>> CudaStream::make(Priority priority) {
  const StallingCall stalling;
  int level = 0;
  if (priority == Priority::high) {
    CUACTOR_TRY(check(cudaDeviceGetStreamPriorityRange(nullptr, &level),
                      "cudaDeviceGetStreamPriorityRange"));
  }
  cudaStream_t stream = nullptr;
  CUACTOR_TRY(check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, level),
                    "cudaStreamCreate"));
  return std::make_unique<CudaStream>(stream);
}

void CudaStream::launch_kernel(const void* function, dim3 grid, dim3 block,
                               std::size_t shared_bytes, void** arguments,
                               LaunchFeatures features) {
  std::array<cudaLaunchAttribute, 2> attributes{};
  unsigned count = 0;
  if (features.early && launches_early_) {
    attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[count++].val.programmaticStreamSerializationAllowed = 1;
  }
  if (features.cluster > 1) {
    leave_tap();
    attributes[count].id = cudaLaunchAttributeClusterDimension;
    attributes[count++].val.clusterDim = {features.cluster, 1, 1};
  }
  static_cast<void>(emit(
      function,
      [&](cudaStream_t stream) {
        const cudaLaunchConfig_t config{grid, block, shared_bytes, stream, attributes.data(),
                                        count};
        return kernels_.launch(config, function, arguments);
      },
      [&](cudaGraphExec_t graph, cudaGraphNode_t node) {
        const cudaKernelNodeParams parameters{
            const_cast<void*>(function),         grid,      block,
            static_cast<unsigned>(shared_bytes), arguments, nullptr};
        return kernels_.patch(graph, node, parameters);
      }));
}

void CudaStream::leave_tap() const {
  if (tap_ != nullptr) {
    tap_->lost = true;
    if (tap_->patched != nullptr) {
      throw Exception(
          {ErrorCode::unsupported, "the request takes another route than in the graph"});
    }
  }
}

cudaGraphNode_t CudaStream::expect_node(const void* function) {
  if (tap_->expected.empty() || tap_->expected.front().function != function) {
    leave_tap();
  }
  return std::exchange(tap_->expected, tap_->expected.subspan(1)).front().node;
}

void CudaStream::note_node(const void* function) {
  if (const auto nodes = frontier(); nodes && nodes->size() == 1) {
    tap_->captured.push_back({function, nodes->front()});
  } else {
    tap_->lost = true;
  }
}

Result<std::vector<cudaGraphNode_t>> CudaStream::frontier() const {
  cudaStreamCaptureStatus status{};
  const cudaGraphNode_t* nodes = nullptr;
  std::size_t count = 0;
#if CUDART_VERSION >= 13000
  const cudaGraphEdgeData* edges = nullptr;
  const cudaError_t asked =
      cudaStreamGetCaptureInfo(stream_.get(), &status, nullptr, nullptr, &nodes, &edges, &count);
#else
  const cudaError_t asked =
      cudaStreamGetCaptureInfo(stream_.get(), &status, nullptr, nullptr, &nodes, &count);
#endif
  CUACTOR_TRY(check(asked, "cudaStreamGetCaptureInfo"));
  if (status != cudaStreamCaptureStatusActive) {
    return Error{ErrorCode::device_error, "a call that CUDA cannot capture ended the capture"};
  }
  return std::vector(nodes, nodes + count);
}

Result<void> CudaStream::record(DeviceEvent& event) {
  return check(cudaEventRecord(handle_of(event), handle()), "cudaEventRecord");
}

Result<void> CudaStream::wait(DeviceEvent& event) {
  return check(cudaStreamWaitEvent(handle(), handle_of(event), 0), "cudaStreamWaitEvent");
}

Result<void> CudaStream::copy(void* to, const void* from, std::size_t bytes) {
  const cudaError_t status = emit(
      nullptr,
      [&](cudaStream_t stream) {
        return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream);
      },
      [&](cudaGraphExec_t graph, cudaGraphNode_t node) {
        return cudaGraphExecMemcpyNodeSetParams1D(graph, node, to, from, bytes, cudaMemcpyDefault);
      });
  return check(status, "cudaMemcpyAsync");
}

Result<void> CudaStream::zero(void* to, std::size_t bytes) {
  return check(cudaMemsetAsync(to, 0, bytes, handle()), "cudaMemsetAsync");
}

Result<void> CudaStream::launch(DeviceGraph& graph) {
  return check(cudaGraphLaunch(static_cast<CudaGraph&>(graph).handle(), handle()),
               "cudaGraphLaunch");
}

Result<void> CudaStream::synchronize() {
  return check(cudaStreamSynchronize(handle()), "work on the device");
}

Result<void*> CudaStream::native(Native which) {
  const auto erased = [](const auto& made) { return made ? Result<void*>(*made) : made.error(); };
  if (which == Native::stream) {
    return handle();
  }
  return which == Native::cudnn ? erased(libraries_.cudnn()) : erased(libraries_.cublas_lt());
}

Result<void> CudaStream::take_launch_error() {
  return check_launch("a CUDA call");
}

}  // namespace cuactor::detail
