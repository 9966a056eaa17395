#pragma once

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/dropout/parameters.hpp>

namespace cuactor::detail {

/// Both directions. Tensors: x or dy, y or dx, mask (optional where it is drawn).
extern const Kernel dropout_kernel;

Result<void> dropout_on_cuda(DeviceStream& stream, const Arguments& arguments);

}  // namespace cuactor::detail
