#pragma once

#include <cuactor/kernels/attention/parameters.hpp>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// Tensors: by `AttentionSlot`. Their number tells the backward pass from the forward one.
extern const Kernel attention_kernel;
/// The same without a plan, since each new seed or offset would build one. It never runs cuDNN,
/// whose mask is its own, so both passes draw the same mask.
extern const Kernel attention_with_dropout_kernel;

Result<std::unique_ptr<Plan>> plan_attention_on_cuda(Context& context, const Arguments& arguments);
/// Enqueues our own kernels, which take any request and need no workspace.
Result<void> attend_on_cuda(DeviceStream& stream, const Arguments& arguments);

}  // namespace cuactor::detail
