#pragma once

// Attention on tensor cores, in the manner of FlashAttention-2. The kernels read the lengths, the
// bias and the boolean mask where they lie, and never load what is past a length. So unlike cuDNN,
// they need no repacking before them and no check after them.

#include <cuactor/kernels/attention/cuda/own_kernels.hpp>

namespace cuactor::detail::attention::flash {

/// How a forward pass shares out the keys of a row. By default, one warp goes through them all.
struct Split {
  /// Whether all warps of a block do, as suits few rows.
  bool among_warps = false;
  /// The blocks that do. Several merge their results in the workspace, unless `in_cluster`.
  std::int64_t blocks = 1;
  bool in_cluster = false;
  /// The tiles of rows that a block owns, unless `among_warps`.
  int tiles = 1;
};

/// The best in which one warp goes through all keys of a row, so that it needs no workspace.
Split unshared(const Problem& problem);
/// The best of all, for the current device.
Split split_for(const Problem& problem);

/// Readies the kernels on the current device, or gives `unsupported` with the reason.
Result<void> prepare(const Arguments& arguments, const Split& split);

/// Whether the kernels should be tried before cuDNN.
bool suits_better_than_cudnn(const Arguments& arguments);

/// A whole pass that `prepare` has accepted. `shares` has one for each block that merges in the
/// workspace. The backward pass ignores it.
Result<void> enqueue(DeviceStream& stream, const Arguments& arguments, const Split& split,
                     const KeyShares& shares);

}  // namespace cuactor::detail::attention::flash
