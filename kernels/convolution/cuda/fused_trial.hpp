#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include <cuactor/device/cuda/cuda_stream.hpp>
#include <cuactor/kernels/activation/parameters.hpp>

namespace cuactor::detail {

/// A library's convolution with a bias, as its trial run needs to know it.
struct FusedTrial {
  std::string engine;
  DType dtype;
  ActivationFunction activation;
  bool has_residual;
  /// Of the larger of x and w.
  std::size_t input_bytes;
  std::size_t bias_bytes;
  std::size_t y_bytes;
  std::size_t workspace_bytes;
  /// `zeros` stands for x and w, and y is the residual too.
  std::function<Result<void>(CudaStream& stream, void* zeros, void* bias, void* y, void* workspace)>
      enqueue;

  /// Tries it on scratch memory, and gives `unsupported` if it goes wrong.
  Result<void> run(Context& context) const;
};

}  // namespace cuactor::detail
