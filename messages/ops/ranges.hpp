#pragma once

// Checks of the numbers that requests of several families take.

#include <cmath>

#include <cuactor/base/status.hpp>

namespace cuactor::detail {

inline Result<void> check_fraction(const char* name, double value) {
  if (std::isnan(value) || value < 0 || value > 1) {
    return invalid("{} is {}, but must be from 0 to 1", name, value);
  }
  return {};
}

inline Result<void> check_epsilon(double epsilon) {
  if (!std::isfinite(epsilon) || epsilon < 0) {
    return invalid("epsilon is {}, but must be finite and not negative", epsilon);
  }
  return {};
}

}  // namespace cuactor::detail
