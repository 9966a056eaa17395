#pragma once

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>

#include <cuactor/base/result.hpp>

namespace cuactor::detail {

/// Turns a status into a result that names `call`. A status that ends all CUDA work in the process
/// becomes `device_lost`, and "not supported" becomes `unsupported`.
Result<void> check(cudaError_t status, const char* call);
Result<void> check(cudnnStatus_t status, const char* call);
Result<void> check(cublasStatus_t status, const char* call);

/// The outcome of the `<<<...>>>` launch just made on this thread.
inline Result<void> check_launch(const char* kernel) {
  return check(cudaGetLastError(), kernel);
}

}  // namespace cuactor::detail
