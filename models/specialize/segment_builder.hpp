#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <cuactor/models/specialize/evaluator.hpp>
#include <cuactor/models/specialize/segment.hpp>

namespace cuactor::detail::ir {

/// Adds values and steps to a segment, and works out what each step gives.
class SegmentBuilder {
 public:
  /// `device` is where the segment will run. Nothing is sent to it. Constants of up to
  /// `most_elements` are computed on the host.
  explicit SegmentBuilder(const Sender& device, std::int64_t most_elements = most_known_elements)
      : evaluator_(device, most_elements) {}

  Segment& segment() { return segment_; }
  [[nodiscard]] const Segment& segment() const { return segment_; }

  ValueId add_value(Value value);

  /// Takes a node whose inputs are values of the segment, and gives its outputs. Of `node.outputs`
  /// it heeds only which are `no_value`. An output that is known, or is one of the inputs
  /// unchanged, has no step. Throws `Exception`, with the node's name, if the operator refuses the
  /// inputs.
  std::vector<ValueId> add_node(Node node, std::size_t position);

 private:
  std::vector<ValueId> infer(Step& step);

  Evaluator evaluator_;
  Segment segment_;
};

}  // namespace cuactor::detail::ir
