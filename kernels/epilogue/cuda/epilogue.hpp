#pragma once

#include <cstddef>

#include <cuactor/kernels/activation/parameters.hpp>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// y = alpha * activation(sums + bias + residual) + beta * y: what a library has left undone.
struct Epilogue {
  TensorView y;
  /// Of y's shape, and of y's dtype or its accumulator's; i32 for i8. With beta 0, it may be y.
  TensorView sums;
  /// Optional. It runs along y's `bias_axis`.
  TensorView bias;
  std::size_t bias_axis;
  /// Optional.
  TensorView residual;
  ActivationFunction activation;
  Blend blend;
};

Result<void> enqueue_epilogue(DeviceStream& stream, const Epilogue& epilogue);

}  // namespace cuactor::detail
