#pragma once

#include <memory>
#include <span>
#include <vector>

#include <cuactor/device/cuda/cuda_stream.hpp>

namespace cuactor::detail {

/// An instantiated CUDA graph. It can be dropped on any thread.
class CudaGraph final : public DeviceGraph {
 public:
  using Template = Owned<cudaGraph_t, cudaGraphDestroy>;

  /// As `Context::capture`, on a stream that nobody else uses meanwhile.
  static Result<std::shared_ptr<DeviceGraph>> capture(const PrimaryContext& primary,
                                                      CudaStream& stream,
                                                      std::span<const CaptureStep> steps,
                                                      std::shared_ptr<DeviceGraph> spare);

  CudaGraph(const PrimaryContext& primary, cudaGraphExec_t handle)
      : primary_(primary), handle_(handle) {}
  ~CudaGraph() override;

  [[nodiscard]] cudaGraphExec_t handle() const { return handle_.get(); }
  [[nodiscard]] bool can_patch(std::size_t step) const override;
  Result<void> patch(DeviceStream& stream, std::size_t step,
                     const std::function<Result<void>(DeviceStream&)>& enqueue) override;

 private:
  PrimaryContext primary_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> handle_;
  /// Only if a step can be patched, for which CUDA wants the nodes that were captured.
  Template template_;
  std::vector<KernelTap> taps_;
};

}  // namespace cuactor::detail
