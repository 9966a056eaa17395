#pragma once

// Our own convolution on tensor cores: the product of a matrix with a row for each *site* of y and
// one with a row for each filter, both as long as the *depth*, which is a filter's size. A block
// computes a tile of y, over all of the depth or a *part* of it. It multiplies f32 as
// split products: see split_tf32.cuh.

#include <cstdint>
#include <vector>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/convolution/convolution.hpp>
#include <cuactor/kernels/core/routes.hpp>

namespace cuactor::detail {

inline constexpr int tile_filters = 64;
/// How much of a filter is loaded at a time.
inline constexpr int slice_bytes = 128;

inline std::int64_t slices_of(const Convolution& conv) {
  return divide_up(static_cast<std::int64_t>(conv.w.bytes()) / conv.w.shape[0], slice_bytes);
}

struct ConvTiling {
  /// 64 or 128.
  int sites;
  /// The blocks of a cluster, which add up their sums in a fixed order.
  int parts;
};

/// One for each tiling that suits the convolution, if any does, with the likely best first. Their
/// plans are `ConvPlan`s.
std::vector<Route> tiled_routes(const Context& context, const Convolution& conv);

Result<void> prepare_tiled(const Convolution& conv, const ConvTiling& tiling);
Result<void> convolve_tiled(DeviceStream& stream, const Convolution& conv,
                            const ConvTiling& tiling);

}  // namespace cuactor::detail
