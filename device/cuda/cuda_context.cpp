#include <cstdint>
#include <limits>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/device/backends.hpp>
#include <cuactor/device/cuda/check.hpp>
#include <cuactor/device/cuda/cuda_context.hpp>
#include <cuactor/device/cuda/cuda_graph.hpp>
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

BlockPool::Source pinned_source(const PrimaryContext& primary) {
  return {.take =
              [primary](std::size_t bytes) {
                const PrimaryContext::Scope scope(primary);
                void* block = nullptr;
                return check(cudaHostAlloc(&block, bytes, cudaHostAllocPortable), "cudaHostAlloc")
                           ? block
                           : nullptr;
              },
          .give_back =
              [primary](void* block) {
                if (!process_is_exiting()) {
                  const PrimaryContext::Scope scope(primary);
                  static_cast<void>(check(cudaFreeHost(block), "cudaFreeHost"));
                }
              }};
}

Result<int> count_devices() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) {
    return count;
  }
  cudaGetLastError();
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

Result<CudaContext::Pool> make_pool(const DeviceProperties& device) {
  int has_pools = 0;
  CUACTOR_TRY(
      check(cudaDeviceGetAttribute(&has_pools, cudaDevAttrMemoryPoolsSupported, device.ordinal),
            "cudaDeviceGetAttribute"));
  if (has_pools == 0) {
    return failure(ErrorCode::unsupported, "{} does not support CUDA memory pools", device.name);
  }
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device.ordinal;
  cudaMemPool_t handle = nullptr;
  CUACTOR_TRY(check(cudaMemPoolCreate(&handle, &properties), "cudaMemPoolCreate"));
  CudaContext::Pool pool(handle);

  std::uint64_t keep = std::numeric_limits<std::uint64_t>::max();
  CUACTOR_TRY(check(cudaMemPoolSetAttribute(handle, cudaMemPoolAttrReleaseThreshold, &keep),
                    "cudaMemPoolSetAttribute"));
  int off = 0;  // This kind of reuse can make one stream wait for another.
  CUACTOR_TRY(
      check(cudaMemPoolSetAttribute(handle, cudaMemPoolReuseAllowInternalDependencies, &off),
            "cudaMemPoolSetAttribute"));
  return pool;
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

Result<std::shared_ptr<Context>> open_cuda(const ContextOptions& options) {
  const Result<int> count = count_devices();
  CUACTOR_TRY(count);
  CUACTOR_TRY(check_ordinal(options, *count));
  CUACTOR_TRY(bind_to(options.ordinal));
  const Result<DeviceProperties> properties = describe(options.ordinal);
  CUACTOR_TRY(properties);
  const Result<PrimaryContext> primary = PrimaryContext::current();
  CUACTOR_TRY(primary);
  Result<CudaContext::Pool> pool = make_pool(*properties);
  CUACTOR_TRY(pool);
  CUACTOR_TRY(load_modules());
  Result<std::unique_ptr<CudaStream>> release_stream = CudaStream::make();
  CUACTOR_TRY(release_stream);
  return std::make_shared<CudaContext>(*properties, options, *primary, std::move(*pool),
                                       std::move(*release_stream));
}

CudaContext::CudaContext(DeviceProperties properties, const ContextOptions& options,
                         PrimaryContext primary, Pool pool,
                         std::unique_ptr<CudaStream> release_stream)
    : Context(std::move(properties), options,
              std::make_unique<BlockPool>(pinned_source(primary), options.pinned_limit)),
      primary_(primary),
      pool_(std::move(pool)),
      release_stream_(std::move(release_stream)) {}

CudaContext::~CudaContext() {
  if (!process_is_exiting()) {
    const PrimaryContext::Scope scope(primary_);
    return_spares();
    build_streams_.clear();
    relay_streams_.clear();
    cudaStreamSynchronize(release_stream_->handle());
    release_stream_.reset();
    pool_.reset();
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
    cudaStream_t made = nullptr;
    CUACTOR_TRY(check(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking), "cudaStreamCreate"));
    relay.reset(made);
  }
  return relay.get();
}

Result<void> CudaContext::bind_thread() {
  return bind_to(properties().ordinal);
}

Result<std::unique_ptr<DeviceStream>> CudaContext::make_stream(Priority priority) {
  Result<std::unique_ptr<CudaStream>> stream = CudaStream::make(priority);
  if (!stream && stream.error().code == ErrorCode::out_of_memory) {
    return_spares();
    trim_memory();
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

Result<void*> CudaContext::take_memory(std::size_t bytes, DeviceStream& stream) {
  // Before the pool gives up, it maps all that is free. That is slow, and starves other processes.
  constexpr std::size_t worth_a_look = std::size_t{1} << 30U;
  if (bytes >= worth_a_look && bytes > cached_bytes() && bytes > free_bytes()) {
    trim_memory();
    if (bytes > free_bytes()) {
      return nullptr;
    }
  }
  void* address = nullptr;
  const auto take = [&] {
    return check(cudaMallocFromPoolAsync(&address, bytes, pool_.get(), as_cuda(stream).handle()),
                 "cudaMallocFromPoolAsync");
  };
  const auto no_room = [](const Result<void>& taken) {
    return !taken && taken.error().code == ErrorCode::out_of_memory;
  };
  Result<void> taken = take();
  if (no_room(taken)) {
    trim_memory();
    taken = take();
  }
  if (no_room(taken)) {
    trim_memory();  // A failed attempt can leave the pool holding all that was free.
    return nullptr;
  }
  CUACTOR_TRY(taken);
  return address;
}

void CudaContext::return_memory(void* address, std::size_t /*bytes*/) noexcept {
  if (!process_is_exiting()) {
    const PrimaryContext::Scope scope(primary_);
    if (cudaFreeAsync(address, release_stream_->handle()) != cudaSuccess) {
      cudaGetLastError();  // The device is lost, and its memory with it.
    }
  }
}

void CudaContext::trim_memory() {
  const PrimaryContext::Scope scope(primary_);
  if (release_stream_->synchronize()) {
    static_cast<void>(check(cudaMemPoolTrimTo(pool_.get(), 0), "cudaMemPoolTrimTo"));
  }
}

std::size_t CudaContext::free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  cudaMemGetInfo(&free, &total);
  cudaGetLastError();
  return free + cached_bytes();
}

std::size_t CudaContext::cached_bytes() const {
  if (process_is_exiting()) {
    return 0;
  }
  const PrimaryContext::Scope scope(primary_);
  const auto read = [this](cudaMemPoolAttr attribute) {
    std::uint64_t bytes = 0;
    const cudaError_t status = cudaMemPoolGetAttribute(pool_.get(), attribute, &bytes);
    return check(status, "cudaMemPoolGetAttribute") ? bytes : 0;
  };
  const std::uint64_t used = read(cudaMemPoolAttrUsedMemCurrent);
  const std::uint64_t reserved = read(cudaMemPoolAttrReservedMemCurrent);
  return reserved > used ? reserved - used : 0;
}

}  // namespace cuactor::detail
