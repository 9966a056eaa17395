// NVTX in a build without CUDA. device/cuda/nvtx.cpp is the other.

#include <cuactor/device/nvtx.hpp>

#if !CUACTOR_WITH_CUDA
namespace cuactor::detail {

bool has_profiler() {
  return false;
}

void NvtxRange::push(std::string_view /*name*/) {}

void NvtxRange::pop() {}

}  // namespace cuactor::detail
#endif
