#pragma once

#include <cstdint>

#include <cuactor/kernels/common/blend.hpp>
#include <cuactor/kernels/common/window.hpp>

namespace cuactor {

/// What pooling makes of each window. New modes are appended.
enum class PoolMode : std::int64_t {
  max,                      ///< The largest element. Padding never wins, and NaN always does.
  average,                  ///< The sum over the window's whole size: padding counts as zeros.
  average_without_padding,  ///< The sum over the number of elements that lie within x.
};

/// How max pooling numbers the elements of x, to say where each maximum is. Strides play no part.
enum class PoolIndexing : std::int64_t {
  within_channel,  ///< Row-major over the spatial axes, from 0 in each channel, as in PyTorch.
  within_tensor,   ///< Row-major over all of x, as in ONNX.
  within_tensor_column_major,  ///< The same, but the first spatial axis counts fastest.
};

namespace detail {

struct PoolParameters {
  PoolMode mode = PoolMode::max;
  Window window{};
  std::int64_t ceiling = 0;
  Blend blend{};
  PoolIndexing indexing = PoolIndexing::within_channel;
};

}  // namespace detail
}  // namespace cuactor
