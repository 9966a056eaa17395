#pragma once

#include <cuactor/kernels/conv_transpose/parameters.hpp>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// Tensors: x, w, y, bias.
extern const Kernel conv_transpose_kernel;

}  // namespace cuactor::detail
