#include <algorithm>
#include <vector>

#include <cuactor/models/rewrite/editor.hpp>
#include <cuactor/models/run/border_casts.hpp>

namespace cuactor::detail::ir {
namespace {

/// For each value, how often a step reads it.
std::vector<std::size_t> reads_by_steps(const Segment& segment) {
  std::vector<std::size_t> reads(segment.values.size());
  for (const std::size_t index : segment.order) {
    const Step& step = segment.steps[index];
    for (std::size_t input = 0; input < step.reads.size(); ++input) {
      if (step.reads[input]) {
        ++reads[step.node.inputs[input]];
      }
    }
  }
  return reads;
}

bool is_among_ports(const std::vector<Port>& ports, ValueId id) {
  return std::ranges::find(ports, id, &Port::in_segment) != ports.end();
}

}  // namespace

BorderCasts::BorderCasts(const Segment& segment) : segment_(&segment) {
  const std::vector<std::size_t> reads = reads_by_steps(segment);
  for (const std::size_t index : segment.order) {
    const Node& node = segment.steps[index].node;
    if (!is_builtin(node, "cuactor.Cast") || node.attributes.has("limit")) {
      continue;
    }
    const ValueId from = node.inputs[0];
    if (reads[from] == 1 && is_among_ports(segment.inputs, from)) {
      of_inputs_[from] = &node;
      steps_.insert(index);
    } else if (reads[node.outputs[0]] == 0) {
      steps_.insert(index);  // It is scheduled, so an output needs it.
    }
  }
}

AnyTensor BorderCasts::tensor_for(const Sender& recorder, ValueId input) const {
  const auto found = of_inputs_.find(input);
  const Node* cast = found == of_inputs_.end() ? nullptr : found->second;
  const Value& value = segment_->values[cast != nullptr ? cast->outputs[0] : input];
  const bool is_image = cast != nullptr && cast->attributes.flag("channels_last");
  return recorder.uninitialized(value.dtype, value.shape,
                                is_image ? Format::channels_last : Format::row_major);
}

}  // namespace cuactor::detail::ir
