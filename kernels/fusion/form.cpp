// Decides whether a fusion has a form for cuDNN, and in which frames.

#include <algorithm>
#include <cstdint>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/fusion/fusion.hpp>
#include <cuactor/kernels/fusion/rewriter.hpp>

namespace cuactor::detail {
namespace {

using Operation = FusionOperation;

/// Whether cuda/route.cpp can describe this elementwise node to cuDNN. `Rewriter` may swap the
/// operands of these, which would be wrong for most others.
bool has_cudnn_formula(const FusionNode& node) {
  const elementwise::Op& op = node.formula.op;
  if (node.operands[0] == FusionNode::none) {
    return false;
  }
  return op == elementwise::Signature::activation || op == BinaryOp::multiply ||
         ((op == BinaryOp::add || op == BinaryOp::subtract) &&
          node.operands[1] != FusionNode::none);
}

// Many of cuDNN's kernels count in 32 bits, and some get unequal padding wrong.
Result<void> check_limits(std::span<const FusionNode> nodes, std::size_t index) {
  const FusionNode& node = nodes[index];
  if (const std::int64_t count = Layout{.shape = node.shape}.count();
      count == 0 || count > INT32_MAX) {
    return misfit(index, node, "has no elements, or too many");
  }
  if (node.operation == Operation::elementwise && !has_cudnn_formula(node)) {
    return misfit(index, node, "has no form for cuDNN");
  }
  const Window& window = node.convolution.window;
  if (window.before != window.after) {
    return misfit(index, node, "has unequal padding");
  }
  for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
    const std::int64_t padded = nodes[node.operands[0]].shape[axis + 2] + (2 * window.before[axis]);
    if (std::max({padded, window.stride[axis], window.dilation[axis]}) > INT32_MAX) {
      return misfit(index, node, "has too large a window");
    }
  }
  if (node.operation == Operation::norm &&
      (!node.norm.is_trailing() || node.operands[1] == FusionNode::none ||
       (node.norm.norm == Norm::layer && node.operands[2] == FusionNode::none))) {
    return misfit(index, node, "is neither a layer norm with scale and bias nor a scaled RMS norm");
  }
  return {};
}

/// The input that a value follows from by way of first operands.
const TensorView& first_source(std::span<const FusionNode> nodes,
                               std::span<const TensorView> tensors, std::size_t index) {
  while (nodes[index].operation != Operation::input) {
    index = nodes[index].operands[0];
  }
  return tensors[nodes[index].tensor];
}

Result<std::vector<Frame>> frames_around(std::size_t index, std::span<const FusionNode> nodes,
                                         std::span<const TensorView> tensors) {
  const FusionNode& core = nodes[index];
  if (core.operation == Operation::norm) {
    const std::size_t rows = core.shape.size() - static_cast<std::size_t>(core.norm.axes);
    return std::vector{split_frame(core.shape, rows, rows)};
  }
  const Dims& a = nodes[core.operands[0]].shape;
  const Dims& b = nodes[core.operands[1]].shape;
  if (core.operation == Operation::convolution) {
    const Format format =
        nearest_format(first_source(nodes, tensors, index)).value_or(Format::channels_last);
    return std::vector{image_frame(core.shape, format), image_frame(a, format),
                       image_frame(b, format)};
  }
  std::vector frames{matrix_frame(core.shape, Format::row_major)};
  const std::int64_t batch = frames[0].fold(core.shape)->shape[0];
  for (const std::size_t operand : {core.operands[0], core.operands[1]}) {
    const Dims& strides = first_source(nodes, tensors, operand).strides;
    const std::size_t rank = strides.size();
    const bool by_columns = rank >= 2 && strides[rank - 2] == 1 && strides[rank - 1] > 1;
    const Dims& shape = nodes[operand].shape;
    frames.push_back(matrix_frame(shape, by_columns ? Format::channels_last : Format::row_major));
    if (const std::int64_t own = frames.back().fold(shape)->shape[0]; own != 1 && own != batch) {
      return misfit(index, core, "is broadcast along only some of its batch axes");
    }
  }
  return frames;
}

/// Without a core, any cut of the axes will do that suits every tensor.
Result<FusionForm> pointwise_form(std::span<const FusionNode> nodes,
                                  std::span<const TensorView> tensors) {
  std::size_t index =
      std::ranges::find(nodes, Operation::output, &FusionNode::operation)->operands[0];
  index = nodes[index].operation == Operation::sum ? nodes[index].operands[0] : index;
  const Dims& shape = nodes[index].shape;
  const auto rewrite = [&](const Frame& frame) {
    return rewrite_in_frames(nodes, tensors[0].dtype, {frame});
  };
  const auto whole = std::ranges::find(tensors, shape, &TensorView::shape);
  if (whole != tensors.end() && nearest_format(*whole) == Format::channels_last) {
    Frame frame{shape, Dims::filled(shape.size(), 2)};
    frame.axes[0] = 0;
    frame.axes[1] = 1;
    return rewrite(frame);
  }
  for (std::size_t inner = shape.size(); inner-- > 1;) {
    for (std::size_t middle = inner; middle > 0; --middle) {
      if (Result<FusionForm> form = rewrite(split_frame(shape, middle, inner))) {
        return form;
      }
    }
  }
  return rewrite(split_frame(shape, 0, 0));
}

}  // namespace

Result<FusionForm> FusionForm::of(std::span<const FusionNode> nodes,
                                  std::span<const TensorView> tensors) {
  const std::vector<bool> needed = needed_nodes(nodes);
  std::size_t core = FusionNode::none;
  std::size_t operations = 0;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    const FusionNode& node = nodes[index];
    // An empty node is never needed, though its users may be.
    if (needed[index] || Layout{.shape = node.shape}.count() == 0) {
      CUACTOR_TRY(check_limits(nodes, index));
      operations += node.tensor == FusionNode::none ? 1 : 0;
      if (is_core(node) && std::exchange(core, index) != FusionNode::none) {
        return misfit(index, node, "is a second convolution, matmul or norm");
      }
    }
  }
  if (operations < 2) {
    return failure(ErrorCode::unsupported, "there is nothing to fuse");
  }
  if (core == FusionNode::none) {
    return pointwise_form(nodes, tensors);
  }
  Result<std::vector<Frame>> frames = frames_around(core, nodes, tensors);
  CUACTOR_TRY(frames);
  return rewrite_in_frames(nodes, tensors[0].dtype, std::move(*frames));
}

}  // namespace cuactor::detail
