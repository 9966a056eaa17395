#pragma once

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/sampling/parameters.hpp>

namespace cuactor::detail {

/// Tensors: logits, y, and the optional temperatures, top_ks, top_ps, seeds and offsets. It has no
/// plan, since each new offset would need another.
extern const Kernel sample_kernel;

Result<void> sample_on_cuda(DeviceStream& stream, const Arguments& arguments);

}  // namespace cuactor::detail
