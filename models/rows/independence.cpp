#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/rows/independence.hpp>
#include <cuactor/models/rows/prover.hpp>
#include <cuactor/models/rows/rule_call.hpp>
#include <cuactor/models/rows/rules.hpp>

namespace cuactor::detail::ir {
namespace proof {
namespace {

void check_declared_inputs(const ModelFile& file) {
  if (file.inputs.empty()) {
    throw Refusal("it has no inputs");
  }
  for (const TensorInfo& input : file.inputs) {
    if (input.axes && input.axes->empty()) {
      throw Refusal(fmt::format("the input {} is a scalar, and so has no rows", to_string(input)));
    }
    if (input.axes && input.axes->front().size) {
      throw Refusal(fmt::format("the input {} has a fixed first size", to_string(input)));
    }
  }
}

/// It leaves out the branches of an `If`, since it takes shapes to tell which one runs.
void check_top_nodes(const ModelFile& file) {
  std::vector<bool> is_data(file.value_names.size());
  for (const ValueId id : file.graph.inputs) {
    is_data[id] = true;
  }
  for (const Node& node : file.graph.nodes) {
    bool reads_data = false;
    for (std::size_t index = 0; index < node.inputs.size(); ++index) {
      reads_data = reads_data || (reads_elements(node, index) && is_data[node.inputs[index]]);
    }
    check_regardless_of_shapes(node, reads_data);
    for (const ValueId id : node.outputs) {
      if (id != no_value) {
        is_data[id] = reads_data;
      }
    }
  }
}

void check_common_rows(const ModelFile& file, const std::vector<Dims>& shapes) {
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    if (shapes[index].empty() || shapes[index][0] != shapes[0][0]) {
      throw Refusal(fmt::format("the input {} has shape {}, so the inputs have no rows in common",
                                file.value_names[file.graph.inputs[index]], shapes[index]));
    }
  }
}

template <class Check>
std::optional<std::string> refusal_of(const Check& check) {
  try {
    check();
    return std::nullopt;
  } catch (const Refusal& refusal) {
    return refusal.what();
  }
}

}  // namespace
}  // namespace proof

std::optional<std::string> why_file_has_no_rows(const ModelFile& file) {
  return proof::refusal_of([&] {
    proof::check_declared_inputs(file);
    proof::check_top_nodes(file);
  });
}

std::optional<std::string> why_rows_may_mix(const Sender& device, const ModelFile& file,
                                            const ValueMap& initializers,
                                            const std::vector<Dims>& shapes) {
  return proof::refusal_of([&] {
    proof::check_declared_inputs(file);
    proof::check_common_rows(file, shapes);
    proof::prove(device, file, initializers, shapes);
  });
}

}  // namespace cuactor::detail::ir
