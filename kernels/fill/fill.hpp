#pragma once

#include <cstring>

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/fill/parameters.hpp>

namespace cuactor::detail {

/// Tensors: destination.
extern const Kernel fill_kernel;

Result<void> fill_on_cuda(DeviceStream& stream, const Arguments& arguments);

/// `T` has the size of the destination's elements.
template <class T>
T fill_value(const Arguments& arguments) {
  const std::uint64_t pattern = arguments.parameters<FillParameters>().pattern;
  T value;
  std::memcpy(static_cast<void*>(&value), &pattern, sizeof value);
  return value;
}

}  // namespace cuactor::detail
