#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/fusion/fusion.hpp>
#include <cuactor/kernels/fusion/rewriter.hpp>
#include <cuactor/kernels/reduction/reduction.hpp>

namespace cuactor::detail {
namespace {

using Operation = FusionOperation;

/// The window over at least two axes, as in `image_frame`.
Window raised(const Window& window) {
  if (window.size.size() > 1) {
    return window;
  }
  return {{1, window.size[0]},
          {0, window.before[0]},
          {0, window.after[0]},
          {1, window.stride[0]},
          {1, window.dilation[0]}};
}

/// Rewrites a fusion from its outputs back.
class Rewriter {
 public:
  Rewriter(std::span<const FusionNode> nodes, DType dtype, std::vector<Frame> frames)
      : nodes_(nodes), dtype_(dtype), frames_(std::move(frames)) {}

  Result<FusionForm> rewrite() {
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      if (nodes_[index].operation == Operation::output) {
        CUACTOR_TRY(add_output(index));
      }
    }
    return std::move(form_);
  }

 private:
  std::size_t append(FusionNode node, const Layout& layout) {
    node.shape = layout.shape;
    follows_core_.push_back(is_core(node) ||
                            std::ranges::any_of(node.operands, [&](std::size_t operand) {
                              return operand != FusionNode::none && follows_core_[operand];
                            }));
    form_.nodes.push_back(node);
    form_.layouts.push_back(layout);
    return form_.nodes.size() - 1;
  }

  std::size_t append_tensor(FusionNode node, const Layout& layout, const Layout& unfolded) {
    form_.origins.push_back({node.tensor, unfolded, node.operation == Operation::output,
                             std::exchange(node.in_place, 0) != 0});
    node.tensor = form_.tensors.size();
    form_.tensors.push_back({layout, nullptr, dtype_});
    return append(node, layout);
  }

  Result<void> add_output(std::size_t index) {
    FusionNode output = nodes_[index];
    const std::size_t source = output.operands[0];
    if (nodes_[source].operation == Operation::input || std::ranges::count(written_, source) > 0) {
      return misfit(index, output, "is a copy");
    }
    written_.push_back(source);
    if (nodes_[source].operation == Operation::sum) {
      return add_sum(source, output);
    }
    const Result<std::size_t> value = add_value(source, 0);
    CUACTOR_TRY(value);
    output.operands[0] = *value;
    append_tensor(output, Layout(form_.layouts[*value]), frames_[0].unfold(output.shape));
    return {};
  }

  Result<void> add_sum(std::size_t index, FusionNode output) {
    FusionNode sum = nodes_[index];
    Dims kept = nodes_[sum.operands[0]].shape;
    for (std::size_t axis = 0; axis < kept.size(); ++axis) {
      kept[axis] = is_summed(sum.sum.axes, axis, kept.size()) ? 1 : kept[axis];
    }
    const Result<std::size_t> terms = add_value(sum.operands[0], 0);
    CUACTOR_TRY(terms);
    const std::optional<Layout> layout = frames_[0].fold(kept);
    if (!layout || layout->shape == form_.nodes[*terms].shape || !is_whole(*terms, 0)) {
      return misfit(index, sum, "has no axes that cuDNN sums over");
    }
    const Layout with_ones = frames_[0].unfold(kept);
    Layout unfolded{.shape = output.shape};
    for (std::size_t axis = 0; axis < kept.size(); ++axis) {
      if (sum.sum.keep_axes != 0 || !is_summed(sum.sum.axes, axis, kept.size())) {
        unfolded.strides.push_back(with_ones.strides[axis]);
      }
    }
    sum.operands[0] = *terms;
    sum.sum = {.keep_axes = 1};
    for (std::size_t axis = 0; axis < layout->rank(); ++axis) {
      if (layout->shape[axis] == 1) {
        sum.sum.axes.push_back(static_cast<std::int64_t>(axis));
      }
    }
    output.operands[0] = append(sum, *layout);
    append_tensor(output, *layout, unfolded);
    return {};
  }

  [[nodiscard]] bool is_whole(std::size_t value, std::size_t frame) const {
    return form_.layouts[value].count() == Layout{.shape = frames_[frame].shape}.count();
  }

  Result<std::size_t> add_value(std::size_t index, std::size_t frame) {
    if (const auto found = values_.find({index, frame}); found != values_.end()) {
      return found->second;
    }
    FusionNode node = nodes_[index];
    const std::optional<Layout> layout = frames_[frame].fold(node.shape);
    if (node.operation == Operation::sum) {
      return misfit(index, node, "is used by another node");
    }
    if (!layout) {
      return misfit(index, node, "is broadcast in a way that cuDNN does not take");
    }
    if (node.operation == Operation::input) {
      return values_[{index, frame}] =
                 append_tensor(node, *layout, frames_[frame].unfold(node.shape));
    }
    const bool is_product = is_core(node) && node.operation != Operation::norm;
    for (std::size_t slot = 0;
         slot < node.operands.size() && node.operands[slot] != FusionNode::none; ++slot) {
      const Result<std::size_t> operand =
          add_value(node.operands[slot], is_product ? slot + 1 : frame);
      CUACTOR_TRY(operand);
      node.operands[slot] = *operand;
    }
    if (node.operation == Operation::convolution) {
      node.convolution.window = raised(node.convolution.window);
    } else if (node.operation == Operation::norm) {
      node.norm.axes = 3;
    } else if (!is_product) {
      order_operands(node, frame);
      if (!is_whole(node.operands[0], frame)) {
        return misfit(index, node, "has no operand of the full size");
      }
    }
    return values_[{index, frame}] = append(node, *layout);
  }

  /// cuDNN wants first what follows from the core, or else what is not broadcast.
  void order_operands(FusionNode& node, std::size_t frame) {
    const auto rank = [&](std::size_t value) {
      return std::pair<bool, bool>(follows_core_[value], is_whole(value, frame));
    };
    if (node.operands[1] == FusionNode::none || rank(node.operands[0]) >= rank(node.operands[1])) {
      return;
    }
    std::swap(node.operands[0], node.operands[1]);
    if (node.formula.op == BinaryOp::subtract) {
      node.formula.op = BinaryOp::add;
      node.operands[0] = append({.operation = Operation::elementwise,
                                 .operands = {node.operands[0], FusionNode::none, FusionNode::none},
                                 .formula = {BinaryOp::multiply, {0, -1}}},
                                Layout(form_.layouts[node.operands[0]]));
    }
  }

  std::span<const FusionNode> nodes_;
  DType dtype_;
  std::vector<Frame> frames_;
  FusionForm form_;
  std::vector<bool> follows_core_;
  /// By original node and frame.
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> values_;
  std::vector<std::size_t> written_;
};

}  // namespace

Error misfit(std::size_t index, const FusionNode& node, const char* reason) {
  return failure(ErrorCode::unsupported, "node {} ({}) {}", index, name_of(node), reason);
}

bool is_core(const FusionNode& node) {
  return node.operation == Operation::convolution || node.operation == Operation::matmul ||
         node.operation == Operation::norm;
}

Result<FusionForm> rewrite_in_frames(std::span<const FusionNode> nodes, DType dtype,
                                     std::vector<Frame> frames) {
  return Rewriter(nodes, dtype, std::move(frames)).rewrite();
}

}  // namespace cuactor::detail
