#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include <cuactor/models/rows/large_constants.hpp>
#include <cuactor/models/rows/placement.hpp>
#include <cuactor/models/specialize/specializer.hpp>

namespace cuactor::detail::ir::proof {

/// What is proved of one of the file's values. It is one of three:
///
/// - *uniform*: the batch and the single run have the same tensor;
/// - it has `rows`, and each is what the single run would have for that row of the inputs;
/// - neither. Only a constant can be so, such as a shape with the batch size in it.
struct Fact {
  /// Its numbers in the segment that holds both runs.
  ValueId batch = no_value;
  ValueId single = no_value;
  std::optional<Rows> rows{};
  /// Whether the elements of the inputs have a part in it.
  bool is_data = false;

  [[nodiscard]] bool is_uniform() const { return batch == single; }
};

/// A batch and a run of a single row, specialized side by side.
class TwoRuns {
 public:
  TwoRuns(const Sender& device, const ModelFile& file, const ValueMap& initializers,
          std::int64_t count);

  /// The rows in the batch.
  [[nodiscard]] std::int64_t count() const { return count_; }
  SegmentBuilder& builder() { return builder_; }
  [[nodiscard]] const Value& value(ValueId in_segment) const {
    return builder_.segment().values[in_segment];
  }
  LargeConstants& constants() { return constants_; }

  /// These three take the numbers of the file.
  [[nodiscard]] const std::string& name(ValueId id) const { return file_->value_names[id]; }
  Fact& fact(ValueId id);
  void set_fact(ValueId id, const Fact& fact) { facts_[id] = fact; }

  /// Compares a constant's elements in the two runs, and so may prove it uniform or with rows.
  /// False if they cannot be computed.
  bool compare_elements(Fact& fact);

 private:
  const ModelFile* file_;
  const ValueMap* initializers_;
  std::int64_t count_;
  SegmentBuilder builder_;
  LargeConstants constants_;
  std::unordered_map<ValueId, Fact> facts_;
};

}  // namespace cuactor::detail::ir::proof
