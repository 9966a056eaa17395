#include <utility>

#include <cuactor/base/stalling_call.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/backends.hpp>
#include <cuactor/device/cuda/check.hpp>
#include <cuactor/device/cuda/cuda_context.hpp>
#include <cuactor/device/cuda/cuda_graph.hpp>
#include <cuactor/device/cuda/cuda_memory.hpp>
#include <cuactor/device/cuda/cuda_module.hpp>
#include <cuactor/device/cuda/modules.hpp>

namespace cuactor::detail {
namespace {

Result<void> bind_to(int ordinal) {
  // So that a graph capture elsewhere in the process neither refuses our calls nor is ended by
  // them.
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  CUACTOR_TRY(check(cudaThreadExchangeStreamCaptureMode(&mode), "setting the capture mode"));
  return check(cudaSetDevice(ordinal), "cudaSetDevice");
}

Result<int> count_devices() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) {
    return count;
  }
  cudaGetLastError();
  if (status == cudaErrorOperatingSystem || status == cudaErrorMemoryAllocation) {
    return failure(ErrorCode::no_device,
                   "CUDA could not start: {}; check the limits on descriptors, threads and address "
                   "space (ulimit -n, -u and -v), and start the process again",
                   cudaGetErrorString(status));
  }
  int driver = 0;
  cudaDriverGetVersion(&driver);
  return failure(ErrorCode::no_device, "there is no usable GPU: {}; Backend::mock needs none",
                 driver == 0
                     ? "no NVIDIA driver was found"
                     : cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status));
}

Result<DeviceProperties> describe(int ordinal) {
  cudaDeviceProp device{};
  CUACTOR_TRY(check(cudaGetDeviceProperties(&device, ordinal), "cudaGetDeviceProperties"));
  return DeviceProperties{.backend = Backend::cuda,
                          .ordinal = ordinal,
                          .name = device.name,
                          .memory_bytes = device.totalGlobalMem,
                          .compute_capability = (device.major * 10) + device.minor,
                          .multiprocessors = device.multiProcessorCount,
                          .shared_memory_per_block = device.sharedMemPerBlockOptin};
}

}  // namespace

Result<std::vector<DeviceProperties>> describe_gpus() {
  const Result<int> count = count_devices();
  CUACTOR_TRY(count);
  std::vector<DeviceProperties> devices;
  for (int ordinal = 0; ordinal < *count; ++ordinal) {
    Result<DeviceProperties> device = describe(ordinal);
    CUACTOR_TRY(device);
    devices.push_back(std::move(*device));
  }
  return devices;
}

Result<std::shared_ptr<Context>> open_cuda(const ContextOptions& options,
                                           const SlowStartHandler& on_slow_start) {
  const Result<int> count = count_devices();
  CUACTOR_TRY(count);
  CUACTOR_TRY(check_ordinal(options, *count));
  const Result<DeviceProperties> properties = describe(options.ordinal);
  CUACTOR_TRY(properties);
  // Before the CUDA context is made, since with CUDA_MODULE_LOADING=EAGER that loads the kernels.
  const Result<ImageChoice> image = choose_built_in_image(properties->compute_capability);
  CUACTOR_TRY(image);
  if (image->slow_start_notice && on_slow_start) {
    on_slow_start(*image->slow_start_notice);
  }
  const StallingCall stalling;
  CUACTOR_TRY(bind_to(options.ordinal));
  const Result<PrimaryContext> primary = PrimaryContext::current();
  CUACTOR_TRY(primary);
  Result<std::unique_ptr<MemoryResource>> memory = make_cuda_memory(*properties, *primary);
  CUACTOR_TRY(memory);
  CUACTOR_TRY(load_modules());
  return std::make_shared<CudaContext>(*properties, options, *primary, std::move(*memory));
}

CudaContext::CudaContext(DeviceProperties properties, const ContextOptions& options,
                         const PrimaryContext& primary, std::unique_ptr<MemoryResource> memory)
    : Context(std::move(properties), options, std::move(memory),
              std::make_shared<PinnedAllocator>(pinned_source(primary), options.pinned_limit)),
      primary_(primary) {}

CudaContext::~CudaContext() {
  if (!process_is_exiting()) {
    const PrimaryContext::Scope scope(primary_);
    build_streams_.clear();
    relay_streams_.clear();
  }
}

Result<std::shared_ptr<CudaStream>> CudaContext::borrow_build_stream() {
  std::unique_ptr<CudaStream> stream;
  if (const std::scoped_lock lock(mutex_); !build_streams_.empty()) {
    stream = std::move(build_streams_.back());
    build_streams_.pop_back();
  }
  if (!stream) {
    Result<std::unique_ptr<CudaStream>> made = CudaStream::make();
    CUACTOR_TRY(made);
    stream = std::move(*made);
  }
  return std::shared_ptr<CudaStream>(stream.release(), [this](CudaStream* borrowed) {
    const std::scoped_lock lock(mutex_);
    build_streams_.emplace_back(borrowed);
  });
}

Result<cudaStream_t> CudaContext::relay_stream(std::size_t number) {
  const std::scoped_lock lock(relay_mutex_);
  auto& relay = relay_streams_[number];
  if (!relay) {
    const StallingCall stalling;
    cudaStream_t made = nullptr;
    CUACTOR_TRY(check(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking), "cudaStreamCreate"));
    relay.reset(made);
  }
  return relay.get();
}

Result<void> CudaContext::bind_thread() {
  return bind_to(properties().ordinal);
}

// The thread's last error can be cleared but not put back, and our launches would take it for
// their own.
Result<void> CudaContext::run_bound(const std::function<void()>& work) {
  const PrimaryContext::Scope scope(primary_);
  if (!scope.is_entered() || cudaPeekAtLastError() != cudaSuccess) {
    return Error{ErrorCode::device_error, "this thread cannot use the device just now"};
  }
  work();
  cudaGetLastError();
  return {};
}

Result<std::unique_ptr<DeviceStream>> CudaContext::make_stream(Priority priority) {
  Result<std::unique_ptr<CudaStream>> stream = CudaStream::make(priority);
  if (!stream && stream.error().code == ErrorCode::out_of_memory) {
    memory().trim();
    stream = CudaStream::make(priority);
  }
  CUACTOR_TRY(stream);
  return std::move(*stream);
}

Result<std::unique_ptr<DeviceEvent>> CudaContext::make_event() {
  return make_cuda_event();
}

Result<std::unique_ptr<DeviceEvent>> CudaContext::make_timed_event() {
  return make_timed_cuda_event(primary_);
}

Result<std::shared_ptr<DeviceStream>> CudaContext::borrow_stream() {
  Result<std::shared_ptr<CudaStream>> stream = borrow_build_stream();
  CUACTOR_TRY(stream);
  return std::shared_ptr<DeviceStream>(std::move(*stream));
}

Result<std::shared_ptr<DeviceGraph>> CudaContext::capture(std::span<const CaptureStep> steps,
                                                          std::shared_ptr<DeviceGraph> spare) {
  const Result<std::shared_ptr<CudaStream>> stream = borrow_build_stream();
  CUACTOR_TRY(stream);
  return CudaGraph::capture(primary_, **stream, steps, std::move(spare));
}

Result<std::shared_ptr<DeviceGraph>> CudaContext::capture_on(DeviceStream& stream,
                                                             std::span<const CaptureStep> steps) {
  return CudaGraph::capture(primary_, as_cuda(stream), steps, nullptr);
}

Result<std::unique_ptr<DeviceModule>> CudaContext::load(Code& code) {
  return load_cuda_module(primary_, properties(), code);
}

Result<void> CudaContext::pin(void* pages, std::size_t bytes) {
  return check(cudaHostRegister(pages, bytes, cudaHostRegisterPortable | cudaHostRegisterMapped),
               "cudaHostRegister");
}

Result<void> CudaContext::unpin(void* pages) {
  return check(cudaHostUnregister(pages), "cudaHostUnregister");
}

}  // namespace cuactor::detail
