#pragma once

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/grid_sample/parameters.hpp>

namespace cuactor::detail {

/// Tensors: x, grid, y.
extern const Kernel grid_sample_kernel;

Result<void> grid_sample_on_cuda(DeviceStream& stream, const Arguments& arguments);

}  // namespace cuactor::detail
