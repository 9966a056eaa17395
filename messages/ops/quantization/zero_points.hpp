#pragma once

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// Checks that optional zero points have the dtype of the tensor that they belong to.
inline Result<void> check_zero_point_dtype(const char* name, const TensorView& zero_point,
                                           const char* owner_name, const TensorView& owner) {
  if (zero_point.present && zero_point.dtype != owner.dtype) {
    return invalid("{} holds {}, but {} holds {}", name, to_string(zero_point.dtype), owner_name,
                   to_string(owner.dtype));
  }
  return {};
}

}  // namespace cuactor::detail
