#pragma once

#include <cstdint>
#include <ctime>
#include <functional>

#include "support/catch.hpp"

namespace cuactor::test {

/// Checks that `job(8 * size)` takes about eight times the CPU time of `job(size)`, and not 64
/// times. A busy machine disturbs even CPU time, so the margin is wide and it tries three times.
inline void check_linear(std::int64_t size, const std::function<void(std::int64_t)>& job) {
  constexpr double most = 20;
  const auto cpu_time = [&](std::int64_t count) {
    const std::clock_t start = std::clock();
    job(count);
    return static_cast<double>(std::clock() - start);
  };
  double growth = most;
  for (int attempt = 0; attempt < 3 && growth >= most; ++attempt) {
    const double small = cpu_time(size);
    growth = cpu_time(8 * size) / small;
  }
  CHECK(growth < most);
}

}  // namespace cuactor::test
