#pragma once

#include <memory>
#include <utility>
#include <vector>

#include <cuda_runtime_api.h>

#include <cuactor/device/context.hpp>
#include <cuactor/device/cuda/kernel_calls.hpp>
#include <cuactor/device/cuda/kernel_tap.hpp>
#include <cuactor/device/cuda/libraries.hpp>
#include <cuactor/device/cuda/modules.hpp>
#include <cuactor/device/cuda/owned.hpp>
#include <cuactor/device/cuda/primary_context.hpp>

namespace cuactor::detail {

Result<std::unique_ptr<DeviceEvent>> make_cuda_event();
Result<std::unique_ptr<DeviceEvent>> make_timed_cuda_event(const PrimaryContext& primary);

/// What a launch asks of compute capability 9.0.
struct LaunchFeatures {
  /// Lets the kernel start while the one before it runs. Ignored where the device cannot.
  bool early = false;
  /// The blocks of a cluster.
  unsigned cluster = 1;
};

/// A non-blocking CUDA stream, with the library handles that launch on it.
class CudaStream final : public DeviceStream {
 public:
  static Result<std::unique_ptr<CudaStream>> make(Priority priority = Priority::normal);
  explicit CudaStream(cudaStream_t stream) : stream_(stream), libraries_(stream) {}

  /// A graph cannot replace the arguments of what is enqueued through these two.
  [[nodiscard]] cudaStream_t handle() const {
    leave_tap();
    return stream_.get();
  }
  Libraries& libraries() {
    leave_tap();
    return libraries_;
  }

  /// As `cudaLaunchKernel`, which leaves its error for `check_launch`.
  void launch_kernel(const void* function, dim3 grid, dim3 block, std::size_t shared_bytes,
                     void** arguments, LaunchFeatures features = {});
  /// Enqueues one node by `enqueue(stream)`, or replaces its arguments by `patch(graph, node)`.
  /// Both give a status for which zero is success.
  template <class Enqueue, class Patch>
  auto emit(const void* function, const Enqueue& enqueue, const Patch& patch) {
    if (tap_ != nullptr && tap_->patched != nullptr) {
      return patch(tap_->patched, expect_node(function));
    }
    const auto status = enqueue(stream_.get());
    if (tap_ != nullptr) {
      note_node(function);
    }
    return status;
  }
  /// `tap` may be null.
  void set_tap(KernelTap* tap) { tap_ = tap; }
  /// While it is being captured, the nodes that its next work would follow.
  [[nodiscard]] Result<std::vector<cudaGraphNode_t>> frontier() const;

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
  /// The first two throw while a graph is being patched, so that nothing is enqueued.
  void leave_tap() const;
  cudaGraphNode_t expect_node(const void* function);
  void note_node(const void* function);

  KernelTap* tap_ = nullptr;
  bool launches_early_ = loaded_architecture() >= 90;
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Libraries libraries_;
  KernelCalls kernels_;
};

/// For a kernel's CUDA version, which only ever gets CUDA streams.
inline CudaStream& as_cuda(DeviceStream& stream) {
  return static_cast<CudaStream&>(stream);
}

}  // namespace cuactor::detail
