#include <cmath>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/attention/attention.hpp>
#include <cuactor/messages/ops/attention.hpp>
#include <cuactor/messages/ops/ranges.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {
namespace {

/// Gives y's shape.
Result<Dims> check_inputs(const Dims& q, const Dims& k, const Dims& v) {
  for (const auto& [name, shape] : {std::pair{"q", &q}, std::pair{"k", &k}, std::pair{"v", &v}}) {
    if (shape->size() != 4) {
      return invalid("{} has shape {}, but must be [batch, heads, sequence, head size]", name,
                     *shape);
    }
  }
  if (k[0] != q[0] || k[3] != q[3]) {
    return invalid("k has shape {}, but must have the batch and head size of q, {}", k, q);
  }
  if (v[0] != k[0] || v[1] != k[1] || v[2] != k[2]) {
    return invalid("v has shape {}, but must have the batch, heads and sequence of k, {}", v, k);
  }
  if (k[1] == 0 ? q[1] != 0 : q[1] % k[1] != 0) {
    return invalid("q has {} heads, which is no multiple of k's {}", q[1], k[1]);
  }
  return Dims{q[0], q[1], q[2], v[3]};
}

Result<void> check_fits_scores(const char* name, const Dims& shape, const Dims& scores) {
  bool fits = shape.size() <= scores.size();
  for (std::size_t axis = 0; fits && axis < shape.size(); ++axis) {
    fits = shape[axis] == 1 || shape[axis] == scores[scores.size() - shape.size() + axis];
  }
  if (!fits) {
    return invalid("{} has shape {}, which does not broadcast to the scores' {}", name, shape,
                   scores);
  }
  return {};
}

Result<void> check_parameters(const AttentionParameters& given) {
  if (given.anchor < Anchor::none || given.anchor > Anchor::bottom_right) {
    return invalid("mask.anchor is {}, which is no Anchor",
                   static_cast<std::int64_t>(given.anchor));
  }
  for (const auto& [name, bound] :
       {std::pair{"before", given.before}, std::pair{"after", given.after}}) {
    if (bound < 0) {
      return invalid("mask.{} is {}, but must be at least 0", name, bound);
    }
    if (bound != AttentionParameters::unbounded && given.anchor == Anchor::none) {
      return invalid("mask.{} is {}, so mask.anchor must be top_left or bottom_right", name, bound);
    }
  }
  if (!std::isfinite(given.scale)) {
    return invalid("scale is {}, but must be finite", given.scale);
  }
  // Kernels divide and multiply by it in f32.
  const bool cap_fits = given.soft_cap >= 1e-30 && given.soft_cap <= 1e30;
  if (given.soft_cap != 0 && !cap_fits) {
    return invalid("soft_cap is {}, but must be 0 for none, or from 1e-30 to 1e30", given.soft_cap);
  }
  return check_fraction("dropout", given.dropout);
}

Result<void> check_attention(const Arguments& arguments) {
  const auto& tensors = arguments.tensors;
  const auto expect = [&](std::size_t slot, const char* name, const Dims& shape) -> Result<void> {
    if (slot < tensors.size() && tensors[slot].present && tensors[slot].shape != shape) {
      return invalid("{} has shape {}, but must be {}", name, tensors[slot].shape, shape);
    }
    return {};
  };
  const Dims& q = tensors[AttentionSlot::q].shape;
  const Dims& k = tensors[AttentionSlot::k].shape;
  const Dims& v = tensors[AttentionSlot::v].shape;
  const Result<Dims> y = check_inputs(q, k, v);
  CUACTOR_TRY(y);
  CUACTOR_TRY(expect(AttentionSlot::y, "y", *y));
  CUACTOR_TRY(expect(AttentionSlot::log_sum_exp, "log_sum_exp", {q[0], q[1], q[2]}));
  CUACTOR_TRY(expect(AttentionSlot::query_lengths, "query_lengths", {q[0]}));
  CUACTOR_TRY(expect(AttentionSlot::key_lengths, "key_lengths", {q[0]}));
  CUACTOR_TRY(expect(AttentionSlot::dy, "dy", *y));
  CUACTOR_TRY(expect(AttentionSlot::dq, "dq", q));
  CUACTOR_TRY(expect(AttentionSlot::dk, "dk", k));
  CUACTOR_TRY(expect(AttentionSlot::dv, "dv", v));
  const Dims scores{q[0], q[1], q[2], k[2]};
  if (constexpr auto mask = AttentionSlot::boolean_mask;
      mask < tensors.size() && tensors[mask].present) {
    CUACTOR_TRY(check_fits_scores("boolean_mask", tensors[mask].shape, scores));
  }
  if (const TensorView& bias = tensors[AttentionSlot::bias]; bias.present) {
    CUACTOR_TRY(check_fits_scores("bias", bias.shape, scores));
    CUACTOR_TRY(expect(AttentionSlot::dbias, "dbias", bias.shape));
  } else if (AttentionSlot::dbias < tensors.size() && tensors[AttentionSlot::dbias].present) {
    return invalid("dbias is set, but bias is not");
  }
  return check_parameters(arguments.parameters<AttentionParameters>());
}

constexpr const char* forward_name = "AttentionForward";
constexpr const char* backward_name = "AttentionBackward";

}  // namespace

const RequestKind& attention_kind(bool backward, const AttentionParameters& parameters) {
  static constexpr RequestKind kinds[2][2]{
      {{forward_name, check_attention, &attention_kernel},
       {forward_name, check_attention, &attention_with_dropout_kernel, false, true}},
      {{backward_name, check_attention, &attention_kernel},
       {backward_name, check_attention, &attention_with_dropout_kernel, false, true}}};
  return kinds[backward ? 1 : 0][parameters.dropout != 0 ? 1 : 0];
}

double default_attention_scale(const Dims& q) {
  return q.size() == 4 && q[3] > 0 ? 1 / std::sqrt(static_cast<double>(q[3])) : 1;
}

Result<Dims> attention_shape(const TensorRef& q, const TensorRef& k, const TensorRef& v) {
  const Result<Dims> y = [&]() -> Result<Dims> {
    CUACTOR_TRY(check_usable("q", q));
    CUACTOR_TRY(check_usable("k", k));
    CUACTOR_TRY(check_usable("v", v));
    return check_inputs(q.layout.shape, k.layout.shape, v.layout.shape);
  }();
  return y ? y : within(forward_name, y.error());
}

Result<Dims> attention_statistics_shape(const TensorRef& q, const TensorRef& k,
                                        const TensorRef& v) {
  const Result<Dims> y = attention_shape(q, k, v);
  CUACTOR_TRY(y);
  return Dims{(*y)[0], (*y)[1], (*y)[2]};
}

}  // namespace cuactor::detail
