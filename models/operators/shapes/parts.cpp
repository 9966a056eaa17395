#include <algorithm>
#include <iterator>

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/families.hpp>
#include <cuactor/models/operators/shapes/parts.hpp>

namespace cuactor::detail::ir {

std::vector<std::size_t> axes_listed_once(std::span<const std::int64_t> axes, std::size_t rank) {
  std::vector<std::size_t> found;
  for (const std::int64_t given : axes) {
    const std::size_t axis = axis_in(given, rank);
    if (std::ranges::count(found, axis) > 0) {
      reject("axis {} is listed twice", axis);
    }
    found.push_back(axis);
  }
  return found;
}

std::vector<std::size_t> axes_listed_or_first(std::span<const std::int64_t> axes, std::size_t count,
                                              std::size_t rank) {
  std::vector<std::size_t> found = axes_listed_once(axes, rank);
  for (std::int64_t axis = 0; axes.empty() && found.size() < count; ++axis) {
    found.push_back(axis_in(axis, rank));
  }
  return found;
}

std::vector<Operator> shapes_operators() {
  std::vector<Operator> rows;
  for (const auto part :
       {block_operators, generating_operators, joining_operators, packing_operators,
        padding_operators, slicing_operators, view_operators}) {
    std::ranges::move(part(), std::back_inserter(rows));
  }
  return rows;
}

}  // namespace cuactor::detail::ir
