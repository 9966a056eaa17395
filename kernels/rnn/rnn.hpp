#pragma once

#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// Tensors: as `rnn::Slot` lists them.
extern const Kernel rnn_forward_kernel;
extern const Kernel rnn_backward_kernel;

}  // namespace cuactor::detail
