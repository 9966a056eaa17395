#pragma once

#include <string>

#include <cuactor/base/result.hpp>
#include <cuactor/device/code/kernel_source.hpp>

namespace cuactor::detail {

/// Refuses what the compiler would misread, and an architecture that the device cannot run.
Result<void> check_source(const KernelSource& source, int compute_capability);

/// Whether it may include files other than the toolkit's, so that no key can cover it.
bool reads_files(const KernelSource& source);

/// Equal for equal sources, and for no others.
std::string key_of(const KernelSource& source);

}  // namespace cuactor::detail
