// Preloaded, it makes CUDA's runtime describe one GPU that is not there. PRETENDED_GPU is its
// compute capability, such as 90, and PRETENDED_DRIVER the driver's CUDA version, such as 12080.

#include <cstdlib>
#include <string>

#include <cuda_runtime_api.h>

namespace {

int number_in(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? 0 : std::stoi(value);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
cudaError_t cudaDriverGetVersion(int* version) {
  *version = number_in("PRETENDED_DRIVER");
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {};
  properties->major = number_in("PRETENDED_GPU") / 10;
  properties->minor = number_in("PRETENDED_GPU") % 10;
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
