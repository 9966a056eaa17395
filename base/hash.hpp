#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace cuactor::detail {

/// The 64-bit FNV-1a hash. Stored files hold its values, so it must never change.
constexpr std::uint64_t fnv1a(std::span<const std::byte> bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const std::byte byte : bytes) {
    hash = (hash ^ static_cast<std::uint64_t>(byte)) * 0x100000001b3;
  }
  return hash;
}

}  // namespace cuactor::detail
