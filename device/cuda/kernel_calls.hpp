#pragma once

#include <unordered_map>

#include <cuda.h>
#include <cuda_runtime_api.h>

namespace cuactor::detail {

/// Launches cuactor's own kernels through the driver, which spares the runtime's search for each.
/// Whatever that refuses is left to the runtime, so errors show as after its calls. One thread uses
/// it at a time.
class KernelCalls {
 public:
  KernelCalls();

  /// As `cudaLaunchKernelExC`.
  cudaError_t launch(const cudaLaunchConfig_t& config, const void* symbol, void** arguments);
  /// As `cudaGraphExecKernelNodeSetParams`.
  cudaError_t patch(cudaGraphExec_t graph, cudaGraphNode_t node, const cudaKernelNodeParams& call);

 private:
  /// Null if there is none.
  CUfunction function_of(const void* symbol);

  decltype(&cuLaunchKernel) launch_ = nullptr;
  decltype(&cuGraphExecKernelNodeSetParams) patch_ = nullptr;
  std::unordered_map<const void*, CUfunction> functions_;
};

}  // namespace cuactor::detail
