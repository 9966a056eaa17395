#pragma once

#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// Runs two plans of one fusion on scratch memory: on ordinary numbers, and then with NaN and each
/// infinity in each input in turn. Gives `unsupported` if their outputs differ by more than
/// rounding. The fusion's tensors must all have elements.
Result<void> compare_fusion_plans(Context& context, DeviceStream& stream,
                                  const Arguments& arguments, Plan& candidate, Plan& reference);

}  // namespace cuactor::detail
