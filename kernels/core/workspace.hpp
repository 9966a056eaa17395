#pragma once

// Arithmetic for laying several tensors out in one block of device memory.

#include <cstddef>

namespace cuactor::detail {

/// That of every buffer and workspace.
inline constexpr std::size_t block_alignment = 256;
/// Where a sum of sizes stops, so that it cannot wrap around.
inline constexpr std::size_t beyond_any_device = std::size_t{1} << 61U;

/// The room that a block takes, so that the next is aligned as a buffer is.
constexpr std::size_t aligned_size(std::size_t bytes) {
  return (bytes + block_alignment - 1) / block_alignment * block_alignment;
}

inline void* after(void* address, std::size_t bytes) {
  return static_cast<std::byte*>(address) + bytes;
}

}  // namespace cuactor::detail
