#pragma once

// Our own depthwise convolution for channels last. It has no sum over channels for tensor cores to
// speed up, so what counts is to read x and write y once, with the epilogue in the same kernel.
//
// Wide windows without a stride use each input many times, and have a kernel that keeps x in shared
// memory. There a thread computes a *cell* of y: a few rows of 7 pixels, for two channels. A block
// computes a tile of cells for a *slab* of channels, from the *patch* of x under it. Other windows
// have a kernel that reads x from the cache.

#include <cstddef>
#include <cstdint>
#include <vector>

#include <cuactor/kernels/convolution/convolution.hpp>
#include <cuactor/kernels/core/routes.hpp>

namespace cuactor::detail {

/// The channels divide into aligned vectors of this many.
inline constexpr int depthwise_channels = 4;
/// The largest window whose weights fit a block's shared memory.
inline constexpr std::int64_t depthwise_most_taps = 180;

/// An odd width spreads a warp's cells over the banks of shared memory.
inline constexpr int cell_width = 7;
inline constexpr int most_cell_height = 4;
inline constexpr int most_cell_threads = 128;

struct DepthwiseTiling {
  std::int64_t slab;
  /// The channels that are copied at once.
  std::int64_t run;
  std::int64_t cell_height;
  /// A tile's cells across and down, and its images.
  std::int64_t across = 1;
  std::int64_t down = 1;
  std::int64_t images = 1;

  [[nodiscard]] std::int64_t cells() const { return across * down * images; }
  [[nodiscard]] std::int64_t patch_width(const Window& window) const {
    return (across * cell_width) - 1 + window.size[1];
  }
  [[nodiscard]] std::int64_t patch_height(const Window& window) const {
    return (((down * cell_height) - 1) * window.stride[0]) + window.size[0];
  }
  [[nodiscard]] std::int64_t patch_bytes(const Convolution& conv) const {
    return images * patch_height(conv.window) * patch_width(conv.window) * slab *
           static_cast<std::int64_t>(size_of(conv.x.dtype));
  }
  /// From one tap's weights to the next's. The gap spreads them over the banks.
  [[nodiscard]] std::int64_t weight_pitch() const { return slab + 2; }
  [[nodiscard]] std::int64_t shared_bytes(const Convolution& conv) const {
    return patch_bytes(conv) + (conv.window.size[0] * conv.window.size[1] * weight_pitch() * 4);
  }
};

/// The route, if it suits the convolution. Its plan is a `ConvPlan`.
std::vector<Route> depthwise_routes(const Context& context, const Convolution& conv);

// In these, `conv` has two spatial axes and a `CheapActivation`.
bool has_depthwise_tiles(const Convolution& conv);
Result<void> convolve_depthwise_tiles(DeviceStream& stream, const Convolution& conv,
                                      const DepthwiseTiling& tiling);
Result<void> convolve_depthwise_strips(DeviceStream& stream, const Convolution& conv,
                                       int multiprocessors);

}  // namespace cuactor::detail
