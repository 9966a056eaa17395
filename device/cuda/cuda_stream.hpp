#pragma once

#include <memory>
#include <utility>

#include <cuda_runtime_api.h>

#include <cuactor/device/context.hpp>
#include <cuactor/device/cuda/libraries.hpp>
#include <cuactor/device/cuda/owned.hpp>
#include <cuactor/device/cuda/primary_context.hpp>

namespace cuactor::detail {

Result<std::unique_ptr<DeviceEvent>> make_cuda_event();
Result<std::unique_ptr<DeviceEvent>> make_timed_cuda_event(const PrimaryContext& primary);

/// A non-blocking CUDA stream, with the library handles that launch on it.
class CudaStream final : public DeviceStream {
 public:
  static Result<std::unique_ptr<CudaStream>> make(Priority priority = Priority::normal);
  explicit CudaStream(cudaStream_t stream) : stream_(stream), libraries_(stream) {}

  [[nodiscard]] cudaStream_t handle() const { return stream_.get(); }
  Libraries& libraries() { return libraries_; }

  [[nodiscard]] Backend backend() const override { return Backend::cuda; }
  Result<void> record(DeviceEvent& event) override;
  Result<void> wait(DeviceEvent& event) override;
  Result<void> copy(void* to, const void* from, std::size_t bytes) override;
  Result<void> zero(void* to, std::size_t bytes) override;
  Result<void> launch(DeviceGraph& graph) override;
  Result<void> synchronize() override;
  Result<void*> native(Native which) override;
  Result<void> take_launch_error() override;
  std::shared_ptr<void> renew_handles() override {
    return std::make_shared<Libraries>(std::exchange(libraries_, Libraries(handle())));
  }

 private:
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Libraries libraries_;
};

/// For a kernel's CUDA version, which only ever gets CUDA streams.
inline CudaStream& as_cuda(DeviceStream& stream) {
  return static_cast<CudaStream&>(stream);
}

}  // namespace cuactor::detail
