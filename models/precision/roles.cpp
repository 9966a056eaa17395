#include <algorithm>
#include <initializer_list>
#include <map>
#include <string_view>

#include <cuactor/models/operators/table.hpp>
#include <cuactor/models/precision/roles.hpp>

namespace cuactor::detail::ir {
namespace {

using RoleTable = std::map<std::string_view, Role>;

/// By type, for the standard operators and the fused ones alike.
RoleTable make_role_table() {
  RoleTable table;
  const auto add = [&](Role role, std::initializer_list<std::string_view> types) {
    for (const std::string_view type : types) {
      table[type] = role;
    }
  };
  add(Role::power, {"Cosh", "Exp", "Pow", "ReduceProd", "ReduceSumSquare", "Sinh"});
  add(Role::view,
      {"Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"});
  add(Role::selection, {"Abs",          "CenterCropPad", "Clip",          "Compress",
                        "Concat",       "DepthToSpace",  "Dropout",       "GatherElements",
                        "GatherND",     "Max",           "Mean",          "Min",
                        "Neg",          "Pad",           "Prefix",        "ReduceMax",
                        "ReduceMean",   "ReduceMin",     "Relu",          "ReverseSequence",
                        "SpaceToDepth", "Split",         "TensorScatter", "ThresholdedRelu",
                        "Tile",         "TopK",          "Trilu",         "Where",
                        "Join"});
  add(Role::arithmetic, {"Add",
                         "ArgMax",
                         "ArgMin",
                         "Celu",
                         "Div",
                         "Elu",
                         "Equal",
                         "Gated",
                         "GeGLU",
                         "Gelu",
                         "Greater",
                         "GreaterOrEqual",
                         "HardSwish",
                         "IsInf",
                         "IsNaN",
                         "LeakyRelu",
                         "Less",
                         "LessOrEqual",
                         "LogSoftmax",
                         "Mish",
                         "Mul",
                         "PRelu",
                         "RotaryEmbedding",
                         "Scatter",
                         "ScatterElements",
                         "ScatterND",
                         "Selu",
                         "Shrink",
                         "Softplus",
                         "Sub",
                         "Sum",
                         "SwiGLU",
                         "Swish"});
  add(Role::bounded, {"Cos", "Erf", "HardSigmoid", "Hardmax", "Sigmoid", "Sign", "Sin", "Softmax",
                      "Softsign", "Tanh"});
  add(Role::lookup, {"Gather"});
  add(Role::window,
      {"AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool", "Resize", "Upsample"});
  add(Role::product, {"Einsum", "Gemm", "MatMul"});
  add(Role::convolution, {"Conv", "ConvTranspose"});
  add(Role::recurrent, {"GRU", "LSTM", "RNN"});
  add(Role::attention, {"Attention"});
  add(Role::norm,
      {"BatchNormalization", "GroupNormalization", "InstanceNormalization", "LayerNormalization",
       "RMSNormalization", "ResidualLayerNorm", "ResidualRmsNorm"});
  return table;
}

}  // namespace

Role role_of(const Node& node) {
  // Never destroyed, since a model may still run while the process exits.
  static const auto* const table = new RoleTable(make_role_table());
  const auto found = table->find(node.type);
  if (found == table->end() || node.op != find_operator(node.domain, node.type, node.opset)) {
    return Role::f32;
  }
  const bool is_square =
      node.type == "Mul" && node.inputs.size() == 2 && node.inputs[0] == node.inputs[1];
  return is_square ? Role::power : found->second;
}

bool is_factor(const Node& node, std::size_t input) {
  switch (role_of(node)) {
    case Role::product:
    case Role::convolution:
      return input < 2 || node.type == "Einsum";
    case Role::recurrent:
      return input < 3;
    default:
      return node.type == "Mul";
  }
}

bool is_score_mask(const Node& node, std::size_t input) {
  return input == 3 && role_of(node) == Role::attention;
}

bool keeps_dtype(const Node& node, std::size_t input) {
  const bool is_statistic = node.type == "BatchNormalization" && input >= 3;
  return is_statistic || std::ranges::count(node.op->host_inputs, input) > 0;
}

}  // namespace cuactor::detail::ir
