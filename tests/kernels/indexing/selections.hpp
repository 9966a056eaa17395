#pragma once

// Drawn indices for the three forms that gathers and scatters have.

#include <algorithm>
#include <string>

#include "kernels/indexing/index_cases.hpp"

namespace cuactor::test {

struct Selection {
  /// What follows "Gather" or "Scatter" in the request's name.
  std::string form;
  Dims indexed;
  Array indices{};
  Dims selected{};
  /// For "ND", the number of batch axes.
  std::int64_t axis = 0;
};

inline void append_sizes(Dims& to, const Dims& from, std::int64_t begin, std::int64_t end) {
  std::for_each(from.begin() + begin, from.begin() + end,
                [&](std::int64_t size) { to.push_back(size); });
}

inline Dims draw_lookup_shape(Draws& draws) {
  Dims shape;
  for (std::int64_t axes = draws.between(0, 2); axes > 0; --axes) {
    shape.push_back(draws.one_of(std::array{0, 1, 1, 2, 3, 3, 4, 5, 7}));
  }
  return shape;
}

inline Selection draw_tuples(Draws& draws, const Dims& indexed, std::int64_t batch_axes) {
  const std::int64_t coordinates = draws.between(0, std::ssize(indexed) - batch_axes);
  Selection drawn{.form = "ND", .indexed = indexed, .axis = batch_axes};
  append_sizes(drawn.selected, indexed, 0, batch_axes);
  const Dims lookups = draw_lookup_shape(draws);
  append_sizes(drawn.selected, lookups, 0, std::ssize(lookups));
  Dims shape = drawn.selected;
  shape.push_back(coordinates);
  append_sizes(drawn.selected, indexed, batch_axes + coordinates, std::ssize(indexed));

  // Which of two bad axes a status names is up to the GPU, so only the first has bad indices.
  const auto sizes = std::span(indexed.begin() + batch_axes, static_cast<std::size_t>(coordinates));
  drawn.indices = draw_indices(draws, shape, sizes.empty() ? 1 : sizes[0]);
  for (std::size_t at = 0; at < drawn.indices.values.size(); ++at) {
    if (const std::int64_t size = sizes[at % sizes.size()]; at % sizes.size() != 0 && size > 0) {
      drawn.indices.values[at] = static_cast<double>(draws.between(-size, size - 1));
    } else if (std::ranges::count(sizes, 0) > 0) {
      drawn.indices.values[at] = 0;
    }
  }
  return drawn;
}

inline Selection draw_selection(Draws& draws) {
  const Dims indexed = random_shape(draws, 1, 5);
  const std::int64_t rank = std::ssize(indexed);
  const std::int64_t axis = draws.between(0, rank - 1);
  const std::int64_t form = draws.between(0, 2);
  if (form == 2) {
    return draw_tuples(draws, indexed, axis * draws.between(0, 1));
  }
  Selection drawn{.form = form == 0 ? "" : "Elements",
                  .indexed = indexed,
                  .axis = axis - (rank * draws.between(0, 1))};
  Dims shape = draw_lookup_shape(draws);
  if (form == 0) {
    append_sizes(drawn.selected, indexed, 0, axis);
    append_sizes(drawn.selected, shape, 0, std::ssize(shape));
    append_sizes(drawn.selected, indexed, axis + 1, rank);
  } else {
    for (const std::int64_t size : indexed) {
      const bool is_axis = std::ssize(drawn.selected) == axis;
      drawn.selected.push_back(is_axis ? draws.between(0, 9) : draws.between((size + 1) / 2, size));
    }
    shape = drawn.selected;
  }
  drawn.indices = draw_indices(draws, shape, indexed[static_cast<std::size_t>(axis)]);
  return drawn;
}

}  // namespace cuactor::test
