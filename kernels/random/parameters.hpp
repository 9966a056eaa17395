#pragma once

#include <cstdint>

#include <cuactor/base/dims.hpp>

namespace cuactor {

/// What `RandomFill` draws from. New distributions are appended.
enum class Distribution : std::int64_t {
  uniform,  ///< From `low` up to, but not including, `high`.
  normal,   ///< Around `mean`, with the standard deviation `deviation`.
};

namespace detail {

struct RandomFillParameters {
  Dims shape{};
  Distribution distribution = Distribution::uniform;
  double low = 0;
  double high = 1;
  double mean = 0;
  double deviation = 1;
  std::uint64_t seed = 0;
  std::uint64_t offset = 0;
};

}  // namespace detail
}  // namespace cuactor
