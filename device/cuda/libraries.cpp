#include <utility>

#include <cuactor/base/stalling_call.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/backends.hpp>
#include <cuactor/device/cuda/check.hpp>
#include <cuactor/device/cuda/libraries.hpp>

namespace cuactor::detail {

std::string library_versions() {
  return fmt::format("cuDNN {}, cuBLASLt {}", cudnnGetVersion(), cublasLtGetVersion());
}

Result<cudnnHandle_t> Libraries::cudnn() {
  if (!cudnn_) {
    const StallingCall stalling;
    cudnnHandle_t handle = nullptr;
    CUACTOR_TRY(check(cudnnCreate(&handle), "cudnnCreate"));
    decltype(cudnn_) owned(handle);
    CUACTOR_TRY(check(cudnnSetStream(handle, stream_), "cudnnSetStream"));
    cudnn_ = std::move(owned);
  }
  return cudnn_.get();
}

Result<cublasLtHandle_t> Libraries::cublas_lt() {
  if (!cublas_lt_) {
    const StallingCall stalling;
    cublasLtHandle_t handle = nullptr;
    CUACTOR_TRY(check(cublasLtCreate(&handle), "cublasLtCreate"));
    cublas_lt_.reset(handle);
  }
  return cublas_lt_.get();
}

void Libraries::destroy_cudnn(cudnnHandle_t handle) {
  const StallingCall stalling;
  cudnnDestroy(handle);
}

void Libraries::destroy_cublas_lt(cublasLtHandle_t handle) {
  const StallingCall stalling;
  cublasLtDestroy(handle);
}

}  // namespace cuactor::detail
