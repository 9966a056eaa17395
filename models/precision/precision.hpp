#pragma once

// Computes a model's f32 in f16 or bf16, the "narrow" dtype, but for what would overflow there or
// lose its meaning. A runner calls it in three places:
//
//   1. At load, after `bind_operators`: `plan_precision`.
//   2. For each large initializer: `TensorToLoad{stored, plan.dtype_on_device(id, stored)}`.
//      Its `initializer_value` keeps the file's dtype, which is what specializing must see.
//   3. For each segment, after `rewrite`: `narrow_precision`.
//
// A segment's inputs and outputs keep the file's dtypes, so nothing else changes for the runner.

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include <cuactor/models/specialize/segment_builder.hpp>

namespace cuactor::detail::ir {

/// How much a value's later use depends on its last bits.
enum class Exactness : std::uint8_t {
  none,
  /// The arithmetic that leads to it stays f32.
  arithmetic,
  /// So does the last matrix product before that, as for the angles of a rotary embedding.
  product,
};

/// What is decided once for a model. It never changes, so threads can share it.
struct PrecisionPlan {
  /// With f32, nothing is converted.
  DType dtype = DType::f32;
  /// The initializers that lie on the device in `dtype` only.
  std::set<ValueId> narrow_weights{};
  /// The largest finite magnitude in each large f32 initializer.
  std::map<ValueId, double> magnitudes{};
  /// For each value of the file, since its use may lie in a later segment.
  std::vector<Exactness> exactness{};

  [[nodiscard]] DType dtype_on_device(ValueId initializer, const StoredTensor& stored) const {
    return narrow_weights.contains(initializer) ? dtype : stored.dtype;
  }
};

/// Takes `ModelOptions::dtype`, or f32 if that is not set, and fails for any but f32, f16 and bf16.
/// For the last two it reads the large weights once, to find those that do not fit.
Result<PrecisionPlan> plan_precision(const ModelFile& file, DType dtype);

/// Replaces the steps of a scheduled segment by narrow ones where it can, with casts at the
/// borders, and schedules it again. Every segment of the model needs it, in subgraphs too, and
/// also if all rewrites are off. Throws `Exception` as `SegmentBuilder::add_node` does.
void narrow_precision(SegmentBuilder& builder, const PrecisionPlan& plan);

}  // namespace cuactor::detail::ir
