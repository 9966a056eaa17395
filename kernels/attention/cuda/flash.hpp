#pragma once

// Attention on tensor cores, in the manner of FlashAttention-2. The kernels read the lengths, the
// bias and the boolean mask where they lie, and never load what is past a length. So unlike cuDNN,
// they need no repacking before them and no check after them.

#include <cuactor/kernels/attention/cuda/own_kernels.hpp>

namespace cuactor::detail::attention::flash {

/// Readies the kernels on the current device, or gives `unsupported` with the reason.
Result<void> prepare(const Arguments& arguments);

/// Whether the kernels should be tried before cuDNN.
bool suits_better_than_cudnn(const Arguments& arguments);

/// As `attention::key_shares_for`.
std::int64_t key_shares_for(const Problem& problem);

/// A whole pass that `prepare` has accepted. The backward pass ignores `shares`.
Result<void> enqueue(DeviceStream& stream, const Arguments& arguments, const KeyShares& shares);

}  // namespace cuactor::detail::attention::flash
