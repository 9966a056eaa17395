#pragma once

// The rows of the family, by file, and what those files share.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <cuactor/models/lowering/operator.hpp>

namespace cuactor::detail::ir {

std::vector<Operator> block_operators();
std::vector<Operator> generating_operators();
std::vector<Operator> joining_operators();
std::vector<Operator> packing_operators();
std::vector<Operator> padding_operators();
std::vector<Operator> slicing_operators();
std::vector<Operator> view_operators();

/// Each of `axes` counted from the first. Rejects one that is listed twice.
std::vector<std::size_t> axes_listed_once(std::span<const std::int64_t> axes, std::size_t rank);
/// The same, but an empty list stands for the first `count` axes.
std::vector<std::size_t> axes_listed_or_first(std::span<const std::int64_t> axes, std::size_t count,
                                              std::size_t rank);

}  // namespace cuactor::detail::ir
