#include <cuactor/device/cuda/driver.hpp>
#include <cuactor/device/cuda/kernel_calls.hpp>

namespace cuactor::detail {

KernelCalls::KernelCalls() {
  if (!look_up("cuLaunchKernel", launch_) || !look_up("cuGraphExecKernelNodeSetParams", patch_)) {
    launch_ = nullptr;
  }
}

CUfunction KernelCalls::function_of(const void* symbol) {
  const auto [entry, is_new] = functions_.try_emplace(symbol, nullptr);
  if (is_new && launch_ != nullptr &&
      !check(cudaGetFuncBySymbol(&entry->second, symbol), "cudaGetFuncBySymbol")) {
    entry->second = nullptr;
  }
  return entry->second;
}

cudaError_t KernelCalls::launch(const cudaLaunchConfig_t& config, const void* symbol,
                                void** arguments) {
  const dim3& grid = config.gridDim;
  const dim3& block = config.blockDim;
  if (CUfunction function = config.numAttrs == 0 ? function_of(symbol) : nullptr;
      function != nullptr && launch_(function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                     static_cast<unsigned>(config.dynamicSmemBytes), config.stream,
                                     arguments, nullptr) == CUDA_SUCCESS) {
    return cudaSuccess;
  }
  return cudaLaunchKernelExC(&config, symbol, arguments);
}

cudaError_t KernelCalls::patch(cudaGraphExec_t graph, cudaGraphNode_t node,
                               const cudaKernelNodeParams& call) {
  const dim3& grid = call.gridDim;
  const dim3& block = call.blockDim;
  const CUDA_KERNEL_NODE_PARAMS direct{
      function_of(call.func), grid.x,           grid.y, grid.z, block.x, block.y, block.z,
      call.sharedMemBytes,    call.kernelParams};
  if (direct.func != nullptr && patch_(graph, node, &direct) == CUDA_SUCCESS) {
    return cudaSuccess;
  }
  return cudaGraphExecKernelNodeSetParams(graph, node, &call);
}

}  // namespace cuactor::detail
