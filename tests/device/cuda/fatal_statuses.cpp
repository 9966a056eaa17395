// Which of CUDA's statuses mean that the device is lost. It needs no GPU.

#include <cuda.h>

#include <cuactor/device/cuda/check.hpp>

#include "support/fixture.hpp"

namespace cuactor::test::fatal_statuses_cuda_tests {
namespace {

void check_status(int status, ErrorCode code) {
  CAPTURE(status);
  check_error(detail::check(static_cast<cudaError_t>(status), "a call"), code, "a call failed");
}

TEST_CASE("A status that ends all CUDA work in the process loses the device", "[statuses]") {
  for (const CUresult status :
       {CUDA_ERROR_ASSERT, CUDA_ERROR_CONTEXT_IS_DESTROYED, CUDA_ERROR_DEINITIALIZED,
        CUDA_ERROR_ECC_UNCORRECTABLE, CUDA_ERROR_EXTERNAL_DEVICE, CUDA_ERROR_HARDWARE_STACK_ERROR,
        CUDA_ERROR_ILLEGAL_ADDRESS, CUDA_ERROR_ILLEGAL_INSTRUCTION,
        CUDA_ERROR_INVALID_ADDRESS_SPACE, CUDA_ERROR_INVALID_PC, CUDA_ERROR_LAUNCH_FAILED,
        CUDA_ERROR_LAUNCH_TIMEOUT, CUDA_ERROR_MISALIGNED_ADDRESS, CUDA_ERROR_MPS_CLIENT_TERMINATED,
        CUDA_ERROR_NVLINK_UNCORRECTABLE}) {
    check_status(status, ErrorCode::device_lost);
  }
  // Older headers have no names for these.
  check_status(226, ErrorCode::device_lost);  // CUDA_ERROR_CONTAINED
  check_status(721, ErrorCode::device_lost);  // CUDA_ERROR_TENSOR_MEMORY_LEAK
}

TEST_CASE("Any other status fails one request alone", "[statuses]") {
  check_status(cudaErrorMemoryAllocation, ErrorCode::out_of_memory);
  check_status(cudaErrorNoKernelImageForDevice, ErrorCode::unsupported);
  for (const cudaError_t status :
       {cudaErrorInvalidValue, cudaErrorLaunchOutOfResources, cudaErrorCooperativeLaunchTooLarge,
        cudaErrorMpsServerNotReady, cudaErrorStreamCaptureInvalidated}) {
    check_status(status, ErrorCode::device_error);
  }
}

}  // namespace
}  // namespace cuactor::test::fatal_statuses_cuda_tests
