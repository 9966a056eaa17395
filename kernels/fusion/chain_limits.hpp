#pragma once

// Which fusions of elementwise nodes a GPU runs as one kernel.

namespace cuactor::detail::chain {

/// The elements that one thread computes. The output's count must be a multiple of it.
inline constexpr int width = 8;
inline constexpr int most_inputs = 6;
inline constexpr int most_links = 12;
/// For the inputs and the results that wait for a later link. Each result that waits takes one link
/// to make and one to join it with the others.
inline constexpr int most_slots = most_inputs + (most_links / 2);

}  // namespace cuactor::detail::chain
