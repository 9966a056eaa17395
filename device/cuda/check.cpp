#include <cuactor/base/status.hpp>
#include <cuactor/device/cuda/check.hpp>

namespace cuactor::detail {
namespace {

// By number, since the headers of CUDA 12.0 do not name them and a newer driver still gives them.
constexpr int contained_error = 226;
constexpr int tensor_memory_leak = 721;
#if CUDART_VERSION >= 13000
static_assert(contained_error == cudaErrorContained);
static_assert(tensor_memory_leak == cudaErrorTensorMemoryLeak);
#endif

/// Whether no CUDA work can follow in this process. The driver's statuses have the same numbers.
bool is_fatal(int status) {
  switch (status) {
    // A kernel faulted.
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorLaunchTimeout:
    case cudaErrorMisalignedAddress:
    case tensor_memory_leak:
    // Hardware failed.
    case contained_error:
    case cudaErrorECCUncorrectable:
    case cudaErrorExternalDevice:
    case cudaErrorNvlinkUncorrectable:
    // The context was taken away.
    case cudaErrorContextIsDestroyed:
    case cudaErrorCudartUnloading:
    case cudaErrorMpsClientTerminated:
      return true;
    default:
      return false;
  }
}

ErrorCode classify(cudaError_t status) {
  switch (status) {
    case cudaErrorMemoryAllocation:
      return ErrorCode::out_of_memory;
    case cudaErrorNotSupported:
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
      return ErrorCode::unsupported;
    default:
      return is_fatal(status) ? ErrorCode::device_lost : ErrorCode::device_error;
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
