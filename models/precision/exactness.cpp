#include <algorithm>
#include <array>
#include <string_view>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/models/lowering/operator.hpp>
#include <cuactor/models/onnx/reader.hpp>
#include <cuactor/models/precision/exactness.hpp>
#include <cuactor/models/precision/roles.hpp>
#include <cuactor/models/rewrite/editor.hpp>

namespace cuactor::detail::ir {
namespace {

struct ExactInput {
  std::string_view type;
  std::size_t input;
  Exactness exactness;
};

constexpr auto exact_inputs = std::to_array<ExactInput>({
    {"Sin", 0, Exactness::product},
    {"Cos", 0, Exactness::product},
    {"Tan", 0, Exactness::product},
    {"Log", 0, Exactness::product},
    {"Floor", 0, Exactness::product},
    {"Ceil", 0, Exactness::product},
    {"Round", 0, Exactness::product},
    {"AffineGrid", 0, Exactness::product},
    {"GridSample", 1, Exactness::product},
    {"RoiAlign", 1, Exactness::product},
    {"NonMaxSuppression", 0, Exactness::product},
    {"CumSum", 0, Exactness::arithmetic},
    {"DFT", 0, Exactness::arithmetic},
    {"STFT", 0, Exactness::arithmetic},
    {"QuantizeLinear", 0, Exactness::arithmetic},
    {"DynamicQuantizeLinear", 0, Exactness::arithmetic},
});

bool casts_to_integer(const Node& node) {
  if (!is_builtin(node, "Cast")) {
    return false;
  }
  const Result<DType> dtype = dtype_from_onnx(node.attributes.integer("to"));
  return dtype && dtypes::integer.contains(*dtype);
}

/// What the node itself needs of an input, whatever becomes of its outputs.
Exactness exactness_needed_by(const Node& node, std::size_t input) {
  if (std::ranges::count(node.op->host_inputs, input) > 0 || casts_to_integer(node)) {
    return Exactness::product;
  }
  const auto* const found = std::ranges::find_if(exact_inputs, [&](const ExactInput& row) {
    return row.input == input && row.type == node.type;
  });
  return found == exact_inputs.end() ? Exactness::none : found->exactness;
}

Exactness exactness_of_outputs(const Node& node, const std::vector<Exactness>& exactness) {
  Exactness highest = Exactness::none;
  for (const ValueId output : node.outputs) {
    if (output != no_value) {
      highest = std::max(highest, exactness[output]);
    }
  }
  return highest;
}

/// What the node's outputs need of all its inputs. The layers of a network stop it, or else one
/// threshold at the end would keep the whole network in f32.
Exactness exactness_passed_through(const Node& node, const std::vector<Exactness>& exactness) {
  const Exactness wanted = exactness_of_outputs(node, exactness);
  if (wanted == Exactness::none || node.type == "Shape" || node.type == "Size" ||
      node.type == "ArgMax" || node.type == "ArgMin") {
    return Exactness::none;
  }
  switch (role_of(node)) {
    case Role::product:
      return wanted == Exactness::product ? Exactness::arithmetic : Exactness::none;
    case Role::convolution:
    case Role::recurrent:
    case Role::attention:
    case Role::norm:
      return Exactness::none;
    default:
      return wanted;
  }
}

}  // namespace

bool must_be_exact(const Node& node, const std::vector<Exactness>& exactness) {
  return exactness_passed_through(node, exactness) != Exactness::none;
}

void pass_exactness_back(const Node& node, std::vector<Exactness>& exactness) {
  const Exactness passed = exactness_passed_through(node, exactness);
  for (std::size_t index = 0; index < node.inputs.size(); ++index) {
    if (const ValueId input = node.inputs[index]; input != no_value) {
      exactness[input] = std::max({exactness[input], passed, exactness_needed_by(node, index)});
    }
  }
}

}  // namespace cuactor::detail::ir
