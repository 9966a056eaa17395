#pragma once

#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// Tensors: source, destination. They have one shape, and any strides and dtypes.
extern const Kernel copy_kernel;

/// Enqueues the same copy, for operations that repack a tensor.
Result<void> enqueue_copy(DeviceStream& stream, const TensorView& source,
                          const TensorView& destination);

/// The copy on host memory, at once.
void copy_on_host(const TensorView& source, const TensorView& destination);
Result<void> copy_on_cuda(DeviceStream& stream, const TensorView& source,
                          const TensorView& destination);

}  // namespace cuactor::detail
