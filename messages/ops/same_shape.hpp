#pragma once

#include <cstddef>
#include <initializer_list>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// Checks that the tensors, which `names` names in order, all have the shape of the first.
inline Result<void> check_same_shape(const Arguments& arguments,
                                     std::initializer_list<const char*> names) {
  const Dims& first = arguments.tensors[0].shape;
  std::size_t index = 0;
  for (const char* name : names) {
    if (const Dims& shape = arguments.tensors[index++].shape; shape != first) {
      return invalid("{} has shape {}, but {} has {}", name, shape, *names.begin(), first);
    }
  }
  return {};
}

}  // namespace cuactor::detail
