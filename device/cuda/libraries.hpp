#pragma once

#include <cublasLt.h>
#include <cudnn.h>

#include <cuactor/base/result.hpp>
#include <cuactor/device/cuda/owned.hpp>

namespace cuactor::detail {

/// The cuDNN and cuBLASLt handles of one stream or one plan build, each made on first use.
/// One thread uses them at a time.
class Libraries {
 public:
  /// cuDNN will launch on `stream`.
  explicit Libraries(cudaStream_t stream) : stream_(stream) {}

  Result<cudnnHandle_t> cudnn();
  Result<cublasLtHandle_t> cublas_lt();

 private:
  /// Both wait for the whole device, as a `StallingCall`.
  static void destroy_cudnn(cudnnHandle_t handle);
  static void destroy_cublas_lt(cublasLtHandle_t handle);

  cudaStream_t stream_;
  Owned<cudnnHandle_t, destroy_cudnn> cudnn_;
  Owned<cublasLtHandle_t, destroy_cublas_lt> cublas_lt_;
};

}  // namespace cuactor::detail
