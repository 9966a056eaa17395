#pragma once

#include <memory>

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/norm/parameters.hpp>

namespace cuactor::detail {

/// Every norm, in both directions. Tensors: those of `NormSlot`.
extern const Kernel norm_kernel;

Result<std::unique_ptr<Plan>> build_norm_on_cuda(Context& context, const Arguments& arguments);

}  // namespace cuactor::detail
