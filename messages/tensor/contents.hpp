#pragma once

#include <cstddef>
#include <span>

#include <cuactor/base/result.hpp>

namespace cuactor::detail {

/// The values that a kept buffer gets in each restart. They are asked for in pieces, so they need
/// never be in host memory as a whole. Thread-safe.
class Contents {
 public:
  virtual ~Contents() = default;

  /// Fills `piece` with the buffer's bytes from `offset` on. Both are whole elements. It may wait
  /// for a disk, so no actor calls it.
  [[nodiscard]] virtual Result<void> read(std::size_t offset, std::span<std::byte> piece) const = 0;
};

}  // namespace cuactor::detail
