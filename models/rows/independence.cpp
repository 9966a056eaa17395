#include <fmt/format.h>

#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/lowering/operator.hpp>
#include <cuactor/models/rows/independence.hpp>

namespace cuactor::detail::ir {

std::optional<std::string> why_file_has_no_rows(const ModelFile& file) {
  if (file.inputs.empty()) {
    return "it has no inputs";
  }
  for (const TensorInfo& input : file.inputs) {
    if (input.axes && (input.axes->empty() || input.axes->front().size)) {
      return fmt::format("the input {} has no first axis that varies", to_string(input));
    }
  }
  return std::nullopt;
}

std::optional<std::string> why_rows_may_mix(const Sender& device, const ModelFile& file,
                                            const ValueMap& initializers,
                                            const std::vector<Dims>& shapes) {
  for (const Node& node : file.graph.nodes) {
    if (!node.op->has_independent_rows || node.inputs != file.graph.inputs ||
        node.outputs != file.graph.outputs) {
      return fmt::format("{} is not known to keep rows apart", describe(node));
    }
  }
  ValueMap live;
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    live[file.graph.inputs[index]] = {file.inputs[index].dtype, shapes[index]};
  }
  SegmentBuilder builder(device);
  specialize(builder, file.graph, 0, live, initializers);
  for (const Port& port : builder.segment().outputs) {
    const Dims& shape = builder.segment().values[port.in_segment].shape;
    if (shape.empty() || shape[0] != shapes[0][0]) {
      return "the first axis of an output is not the rows";
    }
  }
  return std::nullopt;
}

}  // namespace cuactor::detail::ir
