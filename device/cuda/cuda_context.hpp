#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include <cuactor/device/context.hpp>
#include <cuactor/device/cuda/cuda_stream.hpp>
#include <cuactor/device/cuda/primary_context.hpp>

namespace cuactor::detail {

/// A GPU, used through its primary context so that other CUDA code in the process coexists.
class CudaContext final : public Context {
 public:
  CudaContext(DeviceProperties properties, const ContextOptions& options,
              const PrimaryContext& primary, std::unique_ptr<MemoryResource> memory);
  ~CudaContext() override;

  /// A stream and library handles for one plan build. They go back when dropped, and live as long
  /// as the context, since a plan may refer to the handle that built it.
  Result<std::shared_ptr<CudaStream>> borrow_build_stream();
  /// A stream that only passes events on, made on first use. The context must be current.
  Result<cudaStream_t> relay_stream(std::size_t number);
  [[nodiscard]] const PrimaryContext& primary() const { return primary_; }

  Result<void> bind_thread() override;
  Result<void> run_bound(const std::function<void()>& work) override;
  Result<std::unique_ptr<DeviceStream>> make_stream(Priority priority) override;
  Result<std::shared_ptr<DeviceStream>> borrow_stream() override;
  Result<std::unique_ptr<DeviceEvent>> make_event() override;
  Result<std::unique_ptr<DeviceEvent>> make_timed_event() override;
  Result<std::shared_ptr<DeviceGraph>> capture(std::span<const CaptureStep> steps,
                                               std::shared_ptr<DeviceGraph> spare) override;
  Result<std::shared_ptr<DeviceGraph>> capture_on(DeviceStream& stream,
                                                  std::span<const CaptureStep> steps) override;
  Result<std::unique_ptr<DeviceModule>> load(Code& code) override;
  Result<void> pin(void* pages, std::size_t bytes) override;
  Result<void> unpin(void* pages) override;

 private:
  PrimaryContext primary_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<CudaStream>> build_streams_;
  std::mutex relay_mutex_;
  std::map<std::size_t, Owned<cudaStream_t, cudaStreamDestroy>> relay_streams_;
};

/// For a kernel's CUDA version, which only ever gets CUDA contexts.
inline CudaContext& as_cuda(Context& context) {
  return static_cast<CudaContext&>(context);
}

}  // namespace cuactor::detail
