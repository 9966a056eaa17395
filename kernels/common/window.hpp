#pragma once

#include <cuactor/base/dims.hpp>

namespace cuactor::detail {

inline constexpr std::size_t max_spatial_rank = 3;

/// A sliding window, with one figure per spatial axis in each member. Along an axis, tap `t` of
/// output `o` reads input `o * stride - before + t * dilation`.
struct Window {
  Dims size{};
  Dims before{};
  Dims after{};
  Dims stride{};
  Dims dilation{};
};

}  // namespace cuactor::detail
