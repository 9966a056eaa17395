#include <vector>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/ops/activation_check.hpp>
#include <cuactor/messages/ops/convolution.hpp>
#include <cuactor/messages/ops/elementwise/checks.hpp>
#include <cuactor/messages/ops/fusion_shapes.hpp>
#include <cuactor/messages/ops/matmul.hpp>
#include <cuactor/messages/ops/norm_call.hpp>
#include <cuactor/messages/ops/ranges.hpp>
#include <cuactor/messages/ops/reduction/reduce.hpp>

namespace cuactor::detail {
namespace {

/// Takes the request's name off the message of a family's check.
Result<Dims> unnamed(Result<Dims> shape) {
  if (shape) {
    return shape;
  }
  Error error = shape.error();
  error.message.erase(0, error.message.find(": ") + 2);
  return error;
}

Result<Dims> norm_shape(const FusionNode& node, std::span<const FusionNode> earlier,
                        const TensorRef& input) {
  CUACTOR_TRY(unnamed(norm_statistics_shape(node.norm, input)));
  const Dims& x = input.layout.shape;
  const Dims wanted =
      node.norm.is_trailing() ? Dims(std::span(x.end() - node.norm.axes, x.end())) : Dims{x[1]};
  for (const std::size_t slot : {1U, 2U}) {
    const std::size_t operand = node.operands[slot];
    if (operand != FusionNode::none && earlier[operand].shape != wanted) {
      return invalid("{} has shape {}, but must be {} for x of shape {}",
                     slot == 1 ? "scale" : "bias", earlier[operand].shape, wanted, x);
    }
  }
  CUACTOR_TRY(check_epsilon(node.norm.epsilon));
  return x;
}

Result<Dims> elementwise_node_shape(const FusionNode& node, std::span<const FusionNode> earlier,
                                    DType dtype) {
  const elementwise::Signature signature = node.formula.op.signature;
  const Result<const elementwise::RowInfo*> row = elementwise::checked_row(node.formula.op);
  CUACTOR_TRY(row);
  // A fusion that is not floating is refused as a whole when it is sent.
  if (dtypes::floating.contains(dtype)) {
    CUACTOR_TRY(elementwise::check_runs_in(**row, "the fusion", dtype));
  }
  CUACTOR_TRY(check_activation(node.formula.activation, "the function", "options"));
  std::vector<const Dims*> shapes(elementwise::arity_of(signature));
  for (std::size_t slot = 0; slot < shapes.size(); ++slot) {
    if (node.operands[slot] != FusionNode::none) {
      shapes[slot] = &earlier[node.operands[slot]].shape;
    } else if (node.is_scale == 0) {
      CUACTOR_TRY(elementwise::check_number(node.formula, slot, dtype));
    }
  }
  return elementwise::broadcast_inputs(signature, shapes);
}

}  // namespace

Result<Dims> fusion_node_shape(const FusionNode& node, std::span<const FusionNode> earlier,
                               const TensorRef& input) {
  // The families' checks take tensors, and read only their shapes.
  const auto operand = [&](std::size_t slot) {
    TensorRef stand_in = input;
    stand_in.layout = Layout::packed(earlier[node.operands[slot]].shape);
    return stand_in;
  };
  switch (node.operation) {
    case FusionOperation::convolution:
      return unnamed(conv_output_shape(operand(0), operand(1), node.convolution));
    case FusionOperation::matmul:
      return unnamed(product_shape(operand(0), operand(1)));
    case FusionOperation::norm:
      return norm_shape(node, earlier, operand(0));
    case FusionOperation::elementwise:
      return elementwise_node_shape(node, earlier, input.dtype);
    case FusionOperation::sum:
      return unnamed(reduced_shape(operand(0), node.sum));
    case FusionOperation::input:
    case FusionOperation::output:
      break;
  }
  return node.shape;
}

}  // namespace cuactor::detail
