#pragma once

// Our own convolution on tensor cores: the product of a matrix with a row for each *site* of y and
// one with a row for each filter, both as long as the *depth*, which is a filter's size. A block
// computes a tile of y, over all of the depth or a *part* of it.

#include <cstdint>
#include <vector>

#include <cuactor/kernels/convolution/convolution.hpp>
#include <cuactor/kernels/core/routes.hpp>

namespace cuactor::detail {

inline constexpr int tile_filters = 64;
/// How much of the depth is loaded at a time.
inline constexpr int slice_depth = 64;

struct ConvTiling {
  /// 64 or 128.
  int sites;
  /// The blocks of a cluster, which add up their sums in a fixed order.
  int parts;
};

/// One for each tiling that suits the convolution, if any does.
std::vector<Route> tiled_routes(const Context& context, const Arguments& arguments);

Result<void> prepare_tiled(const Convolution& conv, const ConvTiling& tiling);
Result<void> convolve_tiled(DeviceStream& stream, const Convolution& conv,
                            const ConvTiling& tiling);

}  // namespace cuactor::detail
