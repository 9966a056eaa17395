#pragma once

// What layer norm and RMS norm share: numerator / sqrt(mean(squared²) + epsilon).

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <cuactor/models/rewrite/editor.hpp>

namespace cuactor::detail::ir {

struct DivisionByRms {
  ValueId numerator = no_value;
  ValueId squared = no_value;
  /// The `Pow` or `Mul` that squares.
  const Node* square = nullptr;
  /// Sorted, and counted from the first.
  std::vector<std::int64_t> axes{};
  double epsilon = 0;
  ValueId quotient = no_value;
};

/// The axes of a `ReduceMean` that keeps them, as in `DivisionByRms`. Empty for any other node.
std::vector<std::int64_t> axes_of_mean(const Editor& editor, const Node& node);

/// Matches from the `ReduceMean` of the squares.
std::optional<DivisionByRms> as_division_by_rms(const Editor& editor, const Node& mean);

/// Replaces the quotient by a "LayerNormalization" or "RMSNormalization" of x. It takes in the
/// casts around it and the scale and bias after it, where there are any.
void replace_by_norm(Editor& editor, const DivisionByRms& division, std::string_view type,
                     ValueId x);

}  // namespace cuactor::detail::ir
