// Operators that work element by element, or along some axes and not the others.

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/shapes/parts.hpp>
#include <cuactor/models/rows/rule_call.hpp>
#include <cuactor/models/rows/rules.hpp>

namespace cuactor::detail::ir::proof {
namespace {

void elementwise(RuleCall& call) {
  for (std::size_t index = 0; index < call.node().inputs.size(); ++index) {
    call.label(index, labels_for(call.rank(index)));
  }
  call.follow({.broadcasts = true});
}

/// The rows of input 0 may lie along any axis but those. The other inputs are uniform.
void along(RuleCall& call, const std::vector<std::size_t>& axes) {
  call.label(0, labels_for(call.rank(0), axes));
  call.follow();
}

/// Also for reductions. One across the rows leaves no axis that grows, which `follow` refuses.
void along_no_axis(RuleCall& call) {
  along(call, {});
}

template <std::int64_t default_axis>
void along_one_axis(RuleCall& call) {
  along(call, {call.axis(default_axis)});
}

std::vector<std::size_t> axes_from(std::size_t first, std::size_t rank) {
  std::vector<std::size_t> axes;
  for (std::size_t axis = first; axis < rank; ++axis) {
    axes.push_back(axis);
  }
  return axes;
}

void along_last_two_axes(RuleCall& call) {
  along(call, axes_from(call.rank(0) - 2, call.rank(0)));
}

void cast_like(RuleCall& call) {
  call.exempt(1);
  along_no_axis(call);
}

void softmax(RuleCall& call) {
  // Before opset 13, `axis` and all the axes after it count as one.
  along(call, call.node().opset < 13 ? axes_from(call.axis(1), call.rank(0))
                                     : std::vector{call.axis(-1)});
}

void cumulative(RuleCall& call) {
  along(call, {axis_in(call.figures("axis", 1)[0], call.rank(0))});
}

void fourier_transform(RuleCall& call) {
  const std::size_t axis = call.has_input(2) ? axis_in(call.figures("axis", 2)[0], call.rank(0))
                                             : call.axis(call.node().opset < 20 ? 1 : -2);
  along(call, {axis, call.rank(0) - 1});
}

void trailing_norm(RuleCall& call) {
  const Labels labels = labels_for(call.rank(0), axes_from(call.axis(-1), call.rank(0)));
  // The scale and the bias broadcast to all of x.
  for (std::size_t index = 0; index < call.node().inputs.size(); ++index) {
    call.label(index, labels.substr(labels.size() - call.rank(index)));
  }
  call.follow({.broadcasts = true});
}

void batch_norm(RuleCall& call) {
  if (call.attributes().flag("training_mode")) {
    call.refuse("is in training mode, and so takes its statistics from the whole batch");
  }
  along(call, {1});
}

void mean_variance_norm(RuleCall& call) {
  const std::vector<std::int64_t> axes = call.attributes().has("axes")
                                             ? call.attributes().integers("axes")
                                             : std::vector<std::int64_t>{0, 2, 3};
  along(call, axes_listed_or_first(axes, call.rank(0), call.rank(0)));
}

void quantization(RuleCall& call) {
  if (call.attributes().integer("block_size", 0) != 0) {
    return along(call, axes_from(0, call.rank(0)));
  }
  along(call,
        count_of(call.shape(1)) == 1 ? std::vector<std::size_t>{} : std::vector{call.axis(1)});
}

void reverse_sequence(RuleCall& call) {
  call.label(0, only_axis(call.rank(0), call.axis(1, "batch_axis")));
  call.label(1, only_axis(1, 0));
  call.follow();
}

}  // namespace

void add_axis_rules(RuleTable& table) {
  table.add(
      {elementwise},
      "Abs Acos Acosh Add And Asin Asinh Atan Atanh BitCast BitShift BitwiseAnd BitwiseNot "
      "BitwiseOr BitwiseXor Cast Ceil Celu Cos Cosh Div Elu Equal Erf Exp Expm1 Floor GeGLU "
      "Gelu Greater GreaterOrEqual HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Less "
      "LessOrEqual Log Log1p Max Mean Min Mish Mod Mul Neg Not Or PRelu Pow Reciprocal Relu "
      "Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Sum SwiGLU Swish Tan "
      "Tanh ThresholdedRelu Where Xor");
  table.add({along_no_axis}, "CenterCropPad Clip Dropout OneHot Transpose");
  table.add({cast_like}, "CastLike");
  table.add({quantization, "has a scale for each place along"}, "DequantizeLinear QuantizeLinear");

  table.add({along_no_axis, "reduces across"},
            "ArgMax ArgMin ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean "
            "ReduceMin ReduceProd ReduceSum ReduceSumSquare");
  table.add({along_one_axis<-1>, "sorts across"}, "TopK");
  table.add({cumulative, "accumulates along"}, "CumProd CumSum");
  table.add({along_one_axis<0>, "accumulates along"}, "LogCumSumExp");
  table.add({reverse_sequence, "reverses"}, "ReverseSequence");
  table.add({along_last_two_axes}, "Trilu");
  table.add({.apply = along_last_two_axes, .is_costly = true}, "Det");
  table.add({.apply = fourier_transform, .is_costly = true}, "DFT");

  const std::string_view normalizes = "normalizes across";
  table.add({softmax, normalizes}, "Hardmax LogSoftmax Softmax");
  table.add({trailing_norm, normalizes}, "LayerNormalization RMSNormalization");
  table.add({along_one_axis<-1>, normalizes}, "LpNormalization");
  table.add({mean_variance_norm, normalizes}, "MeanVarianceNormalization");
  table.add({batch_norm, "has a scale for each place along"}, "BatchNormalization");
}

}  // namespace cuactor::detail::ir::proof
