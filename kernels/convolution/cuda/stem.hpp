#pragma once

// Our own convolution on tensor cores for an x of few channels, as in the first layer of a network,
// its *stem*. Such pixels are too small for the vectorized loads of a general kernel. So a block
// gathers the *patch* of x under a tile of y into shared memory, once and from any layout, and
// multiplies it with weights that stay there from tile to tile.
//
// Channels are padded with zeros to *quads* of four. A *term* is one quad at one tap of the window.

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <cuactor/kernels/convolution/convolution.hpp>
#include <cuactor/kernels/core/routes.hpp>

namespace cuactor::detail {

/// The pixels of y in a tile.
inline constexpr int stem_sites = 256;
/// A warp computes a *bank* of this many filters at a time.
inline constexpr int stem_bank_filters = 32;
/// The terms that one matrix instruction sums, in one *step*.
inline constexpr int stem_step_terms = 4;
inline constexpr int stem_blocks_per_multiprocessor = 4;

struct StemTiling {
  /// The extents of a tile and of its patch, along three spatial axes. The tile's are powers of
  /// two, and the first is 1.
  std::array<std::int64_t, max_spatial_rank> tile;
  std::array<std::int64_t, max_spatial_rank> patch;
  /// The quads in a patch.
  std::int64_t patch_quads;
  std::int64_t tiles;
  std::int64_t terms;
  /// From one filter's terms to the next's in shared memory.
  std::int64_t pitch;
  std::int64_t banks_per_block = 1;
  /// The blocks that share the tiles, for each set of banks.
  std::int64_t blocks = 1;

  /// The weights, the patch and a quad of zeros, the bias, and each term's place in a patch.
  [[nodiscard]] std::size_t shared_bytes() const {
    const std::int64_t filters = banks_per_block * stem_bank_filters;
    return static_cast<std::size_t>((((filters * pitch) + patch_quads + 1) * 8) +
                                    ((filters + pitch) * 4));
  }
};

/// The route, if it suits the convolution. Its plan is a `ConvPlan`.
std::vector<Route> stem_routes(const Context& context, const Convolution& conv);

/// Lets the kernel have this much shared memory.
Result<void> prepare_stem(DType dtype, std::size_t shared_bytes);
/// `conv` has three spatial axes and a `CheapActivation`.
Result<void> convolve_stem(DeviceStream& stream, const Convolution& conv, const StemTiling& tiling);

}  // namespace cuactor::detail
