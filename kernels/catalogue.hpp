#pragma once

#include <vector>

#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// Every built-in kernel. Only a worker calls this, so other programs link just what they send.
std::vector<const Kernel*> built_in_kernels();

}  // namespace cuactor::detail
