#include <array>
#include <cstring>

#include <cuactor/kernels/core/routes.hpp>
#include <cuactor/kernels/elementwise/elementwise.hpp>
#include <cuactor/kernels/fusion/fusion.hpp>

namespace cuactor::detail {
namespace {

Result<std::unique_ptr<Plan>> build_on_mock(Context& context, const Arguments& arguments) {
  const auto build = [&] {
    return build_node_by_node(context, fusion_nodes(arguments), arguments.tensors);
  };
  return first_route(context, {{node_by_node_route, build}});
}

}  // namespace

std::vector<FusionNode> fusion_nodes(const Arguments& arguments) {
  static_assert(std::is_trivially_copyable_v<FusionNode>);
  std::vector<FusionNode> nodes(arguments.parameter_bytes.size() / sizeof(FusionNode));
  std::memcpy(static_cast<void*>(nodes.data()), arguments.parameter_bytes.data(),
              arguments.parameter_bytes.size());
  return nodes;
}

const char* name_of(const FusionNode& node) {
  constexpr std::array names{"input", "output",      "convolution", "matmul",
                             "norm",  "elementwise", "sum"};
  constexpr std::array norms{"layer_norm", "rms_norm", "group_norm"};
  if (const elementwise::RowInfo* row = elementwise::find_row(node.formula.op)) {
    return node.is_scale != 0 ? "scale" : row->name;
  }
  return node.operation == FusionOperation::norm
             ? norms.at(static_cast<std::size_t>(node.norm.norm))
             : names.at(static_cast<std::size_t>(node.operation));
}

std::vector<bool> needed_nodes(std::span<const FusionNode> nodes) {
  std::vector<bool> needed(nodes.size());
  for (std::size_t index = nodes.size(); index-- > 0;) {
    const FusionNode& node = nodes[index];
    needed[index] = (needed[index] || node.operation == FusionOperation::output) &&
                    Layout{.shape = node.shape}.count() > 0;
    for (const std::size_t operand : node.operands) {
      if (needed[index] && operand != FusionNode::none) {
        needed[operand] = true;
      }
    }
  }
  return needed;
}

std::optional<Format> nearest_format(const Layout& layout) {
  const auto varies = [&](std::size_t axis) {
    return layout.shape[axis] > 1 && layout.strides[axis] > 0;
  };
  for (std::size_t axis = layout.rank(); axis-- > 2;) {
    if (varies(1) && varies(axis)) {
      return layout.strides[1] < layout.strides[axis] ? Format::channels_last : Format::row_major;
    }
  }
  return std::nullopt;
}

const Kernel fusion_kernel{.mock = {.build = build_on_mock},
                           .cuda = {.build = CUACTOR_IF_CUDA(build_fusion_on_cuda)},
                           .name = "fusion"};

}  // namespace cuactor::detail
