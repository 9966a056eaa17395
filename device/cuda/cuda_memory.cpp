#include <cstdint>
#include <limits>
#include <utility>

#include <cuactor/base/shortage.hpp>
#include <cuactor/base/stalling_call.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/cuda/check.hpp>
#include <cuactor/device/cuda/cuda_memory.hpp>
#include <cuactor/device/cuda/cuda_stream.hpp>

namespace cuactor::detail {
namespace {

using Pool = Owned<cudaMemPool_t, cudaMemPoolDestroy>;

Result<Pool> make_pool(const DeviceProperties& device) {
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
  Pool pool(handle);

  std::uint64_t keep = std::numeric_limits<std::uint64_t>::max();
  CUACTOR_TRY(check(cudaMemPoolSetAttribute(handle, cudaMemPoolAttrReleaseThreshold, &keep),
                    "cudaMemPoolSetAttribute"));
  int off = 0;  // This kind of reuse can make one stream wait for another.
  CUACTOR_TRY(
      check(cudaMemPoolSetAttribute(handle, cudaMemPoolReuseAllowInternalDependencies, &off),
            "cudaMemPoolSetAttribute"));
  return pool;
}

class CudaMemory final : public MemoryResource {
 public:
  CudaMemory(const PrimaryContext& primary, Pool pool, std::unique_ptr<CudaStream> release_stream)
      : primary_(primary), pool_(std::move(pool)), release_stream_(std::move(release_stream)) {}
  ~CudaMemory() override;

  Result<void*> take(std::size_t bytes, DeviceStream& stream) override;
  void give_back(void* address, std::size_t bytes) noexcept override;
  void trim() override;
  std::size_t free_bytes() override;
  [[nodiscard]] std::size_t cached_bytes() const override;

 private:
  PrimaryContext primary_;
  Pool pool_;
  /// Carries frees and nothing else, so freed memory is at once reusable on every stream.
  std::unique_ptr<CudaStream> release_stream_;
};

CudaMemory::~CudaMemory() {
  if (!process_is_exiting()) {
    const PrimaryContext::Scope scope(primary_);
    const StallingCall stalling;
    cudaStreamSynchronize(release_stream_->handle());
    release_stream_.reset();
    pool_.reset();
  }
}

Result<void*> CudaMemory::take(std::size_t bytes, DeviceStream& stream) {
  // Before the pool gives up, it maps all that is free. That is slow, and starves other processes.
  constexpr std::size_t worth_a_look = std::size_t{1} << 30U;
  if (bytes >= worth_a_look && bytes > cached_bytes() && bytes > free_bytes()) {
    trim();
    if (bytes > free_bytes()) {
      return nullptr;
    }
  }
  void* address = nullptr;
  const auto try_to_take = [&] {
    return check(cudaMallocFromPoolAsync(&address, bytes, pool_.get(), as_cuda(stream).handle()),
                 "cudaMallocFromPoolAsync");
  };
  const auto no_room = [](const Result<void>& taken) {
    return !taken && taken.error().code == ErrorCode::out_of_memory;
  };
  Result<void> taken = try_to_take();
  if (no_room(taken)) {
    trim();
    taken = try_to_take();
  }
  if (no_room(taken)) {
    trim();  // A failed attempt can leave the pool holding all that was free.
    return nullptr;
  }
  CUACTOR_TRY(taken);
  return address;
}

void CudaMemory::give_back(void* address, std::size_t /*bytes*/) noexcept {
  if (!process_is_exiting()) {
    const PrimaryContext::Scope scope(primary_);
    if (cudaFreeAsync(address, release_stream_->handle()) != cudaSuccess) {
      cudaGetLastError();  // The device is lost, and its memory with it.
    }
  }
}

void CudaMemory::trim() {
  const PrimaryContext::Scope scope(primary_);
  if (release_stream_->synchronize()) {
    static_cast<void>(check(cudaMemPoolTrimTo(pool_.get(), 0), "cudaMemPoolTrimTo"));
  }
}

std::size_t CudaMemory::free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  cudaMemGetInfo(&free, &total);
  cudaGetLastError();
  return free + cached_bytes();
}

std::size_t CudaMemory::cached_bytes() const {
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

}  // namespace

Result<std::unique_ptr<MemoryResource>> make_cuda_memory(const DeviceProperties& device,
                                                         const PrimaryContext& primary) {
  Result<Pool> pool = make_pool(device);
  CUACTOR_TRY(pool);
  Result<std::unique_ptr<CudaStream>> release_stream = CudaStream::make();
  CUACTOR_TRY(release_stream);
  return std::make_unique<CudaMemory>(primary, std::move(*pool), std::move(*release_stream));
}

BlockPool::Source pinned_source(const PrimaryContext& primary) {
  return {
      .take =
          [primary](std::size_t bytes) {
            const PrimaryContext::Scope scope(primary);
            void* block = nullptr;
            const auto take = [&] {
              return check(cudaHostAlloc(&block, bytes, cudaHostAllocPortable), "cudaHostAlloc");
            };
            return retry_shortage([&] { return attempt_blaming_shortage(take); }) ? block : nullptr;
          },
      .give_back =
          [primary](void* block) {
            if (!process_is_exiting()) {
              const PrimaryContext::Scope scope(primary);
              const StallingCall stalling;
              static_cast<void>(check(cudaFreeHost(block), "cudaFreeHost"));
            }
          }};
}

}  // namespace cuactor::detail
