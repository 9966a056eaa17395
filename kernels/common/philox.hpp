#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include <cuactor/kernels/common/element.hpp>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

using PhiloxWords = std::array<std::uint32_t, 4>;

/// Philox4x32-10, by Salmon, Moraes, Dror and Shaw, for `count` blocks from `first_block` on. The
/// counter is the block and then `stream`; those and the key each give their low word first. The
/// blocks go through each round together, so that its key is computed once.
template <std::size_t count>
CUACTOR_HOST_DEVICE constexpr std::array<PhiloxWords, count> philox_blocks(
    std::uint64_t key, std::uint64_t first_block, std::uint64_t stream) {
  const auto low = [](std::uint64_t value) { return static_cast<std::uint32_t>(value); };
  const auto high = [](std::uint64_t value) { return static_cast<std::uint32_t>(value >> 32U); };
  std::array<PhiloxWords, count> blocks{};
  for (std::size_t n = 0; n < count; ++n) {
    blocks[n] = {low(first_block + n), high(first_block + n), low(stream), high(stream)};
  }
#ifdef __CUDA_ARCH__
#pragma unroll
#endif
  for (std::uint32_t round = 0; round < 10; ++round) {
    for (PhiloxWords& words : blocks) {
      const std::uint64_t first = std::uint64_t{0xD2511F53U} * words[0];
      const std::uint64_t second = std::uint64_t{0xCD9E8D57U} * words[2];
      words = {high(second) ^ words[1] ^ (low(key) + (round * 0x9E3779B9U)), low(second),
               high(first) ^ words[3] ^ (high(key) + (round * 0xBB67AE85U)), low(first)};
    }
  }
  return blocks;
}

CUACTOR_HOST_DEVICE constexpr PhiloxWords philox(std::uint64_t key, std::uint64_t block,
                                                 std::uint64_t stream) {
  return philox_blocks<1>(key, block, stream)[0];
}

/// The same with what a graph's replay adds, if anything.
CUACTOR_HOST_DEVICE constexpr PhiloxWords philox(std::uint64_t key, std::uint64_t block,
                                                 std::uint64_t stream, const Reseeding* reseeding) {
  const Reseeding added = reseeding == nullptr ? Reseeding{} : *reseeding;
  return philox(key + added.seed, block, stream + added.offset);
}

/// The least random word that keeps an element, in a dropout of this probability.
inline std::uint64_t dropout_threshold(double probability) {
  return static_cast<std::uint64_t>(std::ceil(std::ldexp(probability, 32)));
}

/// What such a dropout multiplies the elements that it keeps by.
inline double dropout_scale(double probability) {
  return probability < 1 ? 1 / (1 - probability) : 0;
}

}  // namespace cuactor::detail
