#include <cuactor/base/status.hpp>
#include <cuactor/device/cuda/check.hpp>

namespace cuactor::detail {
namespace {

ErrorCode classify(cudaError_t status) {
  switch (status) {
    case cudaErrorMemoryAllocation:
      return ErrorCode::out_of_memory;
    case cudaErrorNotSupported:
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
      return ErrorCode::unsupported;
    case cudaErrorAssert:
    case cudaErrorContextIsDestroyed:
    case cudaErrorCudartUnloading:
    case cudaErrorECCUncorrectable:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorLaunchTimeout:
    case cudaErrorMisalignedAddress:
      return ErrorCode::device_lost;
    default:
      return ErrorCode::device_error;
  }
}

}  // namespace

Result<void> check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) [[likely]] {
    return {};
  }
  cudaGetLastError();  // Or the next launch on this thread would be blamed.
  return failure(classify(status), "{} failed: {} ({})", call, cudaGetErrorString(status),
                 cudaGetErrorName(status));
}

Result<void> check(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) [[likely]] {
    return {};
  }
  cudaGetLastError();
  ErrorCode code = ErrorCode::device_error;
  if (status >= CUDNN_STATUS_NOT_SUPPORTED && status < CUDNN_STATUS_INTERNAL_ERROR) {
    code = ErrorCode::unsupported;
  } else if (status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
             status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) {
    code = ErrorCode::out_of_memory;
  }
  return failure(code, "{} failed: {}", call, cudnnGetErrorString(status));
}

Result<void> check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) [[likely]] {
    return {};
  }
  cudaGetLastError();
  ErrorCode code = ErrorCode::device_error;
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) {
    code = ErrorCode::unsupported;
  } else if (status == CUBLAS_STATUS_ALLOC_FAILED) {
    code = ErrorCode::out_of_memory;
  }
  return failure(code, "{} failed: {}", call, cublasLtGetStatusName(status));
}

}  // namespace cuactor::detail
