#include <string>

#include <cuactor/messages/ops/indexing/gather.hpp>
#include <cuactor/messages/ops/reduction/reduce.hpp>
#include <cuactor/messages/ops/softmax.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/operators/elementwise/operands.hpp>
#include <cuactor/models/operators/families.hpp>

namespace cuactor::detail::ir {
namespace math {
namespace {

std::string loss_reduction(const Attributes& attributes) {
  std::string reduction = attributes.text("reduction", "mean");
  if (reduction != "none" && reduction != "sum" && reduction != "mean") {
    reject("reduction is {}, but must be none, sum or mean", printable_name(reduction));
  }
  return reduction;
}

/// The scores are [N, C, ...], the targets [N, ...] and the weights [C].
void check_loss_inputs(const OperatorCall& call) {
  const DType dtype = dtype_among(call, 0, dtypes::floating);
  dtype_among(call, 1, dtypes::index);
  const Dims& scores = shape_with_rank(call, 0, 2, max_rank);
  Dims targets{scores[0]};
  for (std::size_t axis = 2; axis < scores.size(); ++axis) {
    targets.push_back(scores[axis]);
  }
  if (call.shape(1) != targets) {
    reject("the targets have shape {}, but scores of {} need {}", call.shape(1), scores, targets);
  }
  if (call.has_input(2)) {
    dtype_among(call, 2, dtype);
    if (call.shape(2) != Dims{scores[1]}) {
      reject("the weights have shape {}, but there are {} classes", call.shape(2), scores[1]);
    }
  }
}

/// Each target's own score.
AnyTensor scores_of_targets(OperatorCall& call, const AnyTensor& scores, const AnyTensor& targets) {
  Dims one_class = scores.shape();
  one_class[1] = 1;
  return call
      .compute(GatherElements<Any>{.x = scores,
                                   .indices = reshaped(call, targets, one_class),
                                   .status = call.index_status(),
                                   .axis = 1})
      .select(1, 0);
}

/// It is computed in at least f32, since the sums over a batch could overflow f16.
AnyTensor negative_log_likelihood(OperatorCall& call, const AnyTensor& log_probabilities) {
  AnyTensor targets = call.input(1);
  Tensor<Boolean> counts;
  if (call.attributes().has("ignore_index")) {
    // An ignored target need not be a class, so class 0 is looked up in its place.
    targets = as_dtype(call, targets, DType::i64);
    counts =
        compare(call, CompareOp::not_equal, targets, call.attributes().integer("ignore_index"));
    targets = where(call, counts, targets, 0);
  }
  const auto without_ignored = [&](const AnyTensor& x) {
    return counts.is_set() ? where(call, counts, x, 0) : x;
  };
  const auto sum_of = [&](const AnyTensor& x) { return call.compute(Reduce<Any>{.x = x}); };

  AnyTensor losses = unary(call, UnaryOp::negate,
                           widened(call, scores_of_targets(call, log_probabilities, targets)));
  AnyTensor weights;
  if (call.has_input(2)) {
    weights = call.compute(Gather<Any>{
        .x = widened(call, call.input(2)), .indices = targets, .status = call.index_status()});
    losses = binary(call, BinaryOp::multiply, losses, weights);
  }
  losses = without_ignored(losses);

  const std::string reduction = loss_reduction(call.attributes());
  if (reduction != "mean") {
    return reduction == "none" ? losses : sum_of(losses);
  }
  if (!weights.is_set()) {
    weights = filled_with(call, losses.dtype(), losses.shape(), 1);
  }
  const AnyTensor total_weight = sum_of(without_ignored(weights));
  return binary(call, BinaryOp::divide, sum_of(losses), total_weight);
}

void lower_likelihood_loss(OperatorCall& call) {
  check_loss_inputs(call);
  call.set_output(0, as_dtype(call, negative_log_likelihood(call, call.input(0)), call.dtype(0)));
}

void lower_cross_entropy_loss(OperatorCall& call) {
  check_loss_inputs(call);
  const AnyTensor logarithms =
      call.compute(SoftmaxForward<Any>{.x = widened(call, call.input(0)), .axis = 1, .log = true});
  call.set_output(0, as_dtype(call, negative_log_likelihood(call, logarithms), call.dtype(0)));
  if (call.wants_output(1)) {
    call.set_output(1, as_dtype(call, logarithms, call.dtype(0)));
  }
}

Operator loss_row(std::string_view type, void (*lower)(OperatorCall&)) {
  return {.type = type,
          .since = 12,
          .lower = lower,
          .inputs = 3,
          .attributes = "ignore_index reduction",
          .check = [](const Node& node) { loss_reduction(node.attributes); }};
}

}  // namespace
}  // namespace math

std::vector<Operator> losses_operators() {
  return {
      math::loss_row("NegativeLogLikelihoodLoss", math::lower_likelihood_loss),
      math::loss_row("SoftmaxCrossEntropyLoss", math::lower_cross_entropy_loss),
  };
}

}  // namespace cuactor::detail::ir
