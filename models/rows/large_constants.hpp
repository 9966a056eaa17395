#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <unordered_map>

#include <cuactor/models/specialize/segment_builder.hpp>

namespace cuactor::detail::ir::proof {

/// Specializing computes only small constants, but a proof may have to see every one of the indices
/// that a model makes from its batch size, and a gather is cheaper with known indices. This
/// computes such a constant on the host, on demand.
class LargeConstants {
 public:
  /// It computes no more elements than this in all, which bounds its time and memory.
  static constexpr std::int64_t budget = std::int64_t{1} << 22;

  LargeConstants(const Sender& device, const ModelFile& file, const Segment& segment)
      : file_(&file), segment_(&segment), builder_(device, budget) {}

  /// The elements of one of the segment's values. Nothing if they depend on data, or cost too much.
  std::optional<HostArray> elements_of(ValueId id);

 private:
  /// The steps that lead to the value and have not run yet, if the budget allows for them.
  std::optional<std::set<std::size_t>> steps_for(ValueId id);
  void run(const Step& step);
  /// The value's number in `builder_`.
  ValueId copy_of(ValueId id);

  const ModelFile* file_;
  const Segment* segment_;
  SegmentBuilder builder_;
  /// From the segment's numbers to those of `builder_`.
  std::unordered_map<ValueId, ValueId> copies_;
  std::int64_t spent_ = 0;
};

}  // namespace cuactor::detail::ir::proof
