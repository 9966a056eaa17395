#pragma once

#include <cstddef>
#include <cstdint>

namespace cuactor {

/// The size of a grid in blocks, or of a block in threads.
struct Dim3 {
  std::int64_t x = 1;
  std::int64_t y = 1;
  std::int64_t z = 1;

  bool operator==(const Dim3&) const = default;
};

/// What goes between `<<<` and `>>>`. A grid without blocks succeeds without a launch.
struct LaunchConfig {
  Dim3 grid{};
  Dim3 block{};
  /// Dynamic shared memory per block. It may exceed 48 KiB.
  std::size_t shared_bytes = 0;

  /// Enough blocks of `threads` threads for one thread per element.
  static constexpr LaunchConfig linear(std::int64_t count, std::int64_t threads = 256,
                                       std::size_t shared_bytes = 0) {
    // A bad figure is kept, for the request's check to report.
    const std::int64_t blocks = count > 0 && threads > 0 ? ((count - 1) / threads) + 1 : count;
    return {{blocks}, {threads}, shared_bytes};
  }
};

}  // namespace cuactor
