#pragma once

#include <map>

#include <cuactor/models/rewrite/weight_groups.hpp>

namespace cuactor::detail::ir {

/// What rewrites know of a model beyond the segment before them. It is decided at load.
struct RewriteContext {
  /// What the file's f32 will be computed in.
  DType dtype = DType::f32;
  /// The largest finite magnitude in a large initializer, where it was measured.
  std::map<ValueId, double> magnitudes{};
  WeightGroups groups{};
};

}  // namespace cuactor::detail::ir
