#pragma once

#include <cstdint>

#include <cuactor/base/dims.hpp>
#include <cuactor/kernels/fill/parameters.hpp>

namespace cuactor {

/// What `Pad` adds. Each example is `1 2 3` with two elements before and two after.
enum class PadMode : std::int64_t {
  constant,  ///< `0 0 1 2 3 0 0`, for a value of 0.
  edge,      ///< `1 1 1 2 3 3 3`
  reflect,   ///< `3 2 1 2 3 2 1`
  wrap,      ///< `2 3 1 2 3 1 2`
};

namespace detail {

struct ConcatenateParameters {
  std::int64_t axis = 0;
};

struct PadParameters {
  /// Each is empty, or has a figure for every axis.
  Dims before{};
  Dims after{};
  PadMode mode = PadMode::constant;
  FillParameters value{};
};

struct TileParameters {
  Dims repeats{};
};

struct FlipParameters {
  Dims axes{};
};

}  // namespace detail
}  // namespace cuactor
