// ONNX's Attention. Its result always comes from one `AttentionForward`. That request never forms
// the scores, so they are computed apart for a node that has them as an output.

#include <limits>
#include <optional>

#include <cuactor/messages/ops/attention.hpp>
#include <cuactor/messages/ops/indexing/range.hpp>
#include <cuactor/messages/ops/shape/concatenate.hpp>
#include <cuactor/messages/ops/shape/pad.hpp>
#include <cuactor/messages/ops/softmax.hpp>
#include <cuactor/models/operators/attention/attention.hpp>
#include <cuactor/models/operators/products/products.hpp>

namespace cuactor::detail::ir::layers {
namespace {

struct AttentionInput {
  enum : std::size_t { q, k, v, mask, past_key, past_value, key_lengths };
};

/// The values of `qk_matmul_output_mode`: the last step that the scores have been through.
enum class ScoreStage : std::int64_t { scaled, capped, masked, softmax };

constexpr double hidden_score = -std::numeric_limits<double>::infinity();

/// q, k or v as [batch, heads, tokens, size].
AnyTensor attention_operand(OperatorCall& call, std::size_t index, std::string_view heads) {
  const std::size_t rank = shape_with_rank(call, AttentionInput::q, 3, 4).size();
  const Dims& shape = shape_with_rank(call, index, rank, rank);
  if (rank == 3) {
    return split_heads(call, index, call.attributes().integer(heads));
  }
  if (const std::int64_t given = call.attributes().integer(heads, shape[1]); given != shape[1]) {
    reject("{} is {}, but input {} has shape {}", heads, given, index, shape);
  }
  return call.input(index);
}

AnyTensor after_past(OperatorCall& call, std::size_t past, const AnyTensor& x) {
  if (!call.has_input(past)) {
    return x;
  }
  return call.compute(Concatenate<Any>{.inputs = {call.input(past), x}, .axis = 2},
                      {.format = Format::row_major});
}

/// A mask with too few columns hides the keys past them. Only in opset 23 does one column
/// broadcast.
void set_given_mask(OperatorCall& call, AttentionForward<Any>& request) {
  const Dims& shape = shape_with_rank(call, AttentionInput::mask, 0, 4);
  const bool is_boolean = call.dtype(AttentionInput::mask) == DType::boolean;
  AnyTensor mask =
      parameter(call, AttentionInput::mask, is_boolean ? DType::boolean : request.q.dtype());
  const std::int64_t keys = request.k.shape()[2];
  const std::int64_t columns = shape.empty() ? keys : shape[shape.size() - 1];
  if (columns < keys && (columns != 1 || call.opset() > 23)) {
    Dims after = Dims::filled(shape.size(), 0);
    after[shape.size() - 1] = keys - columns;
    mask =
        call.compute(Pad<Any>{.x = mask, .after = after, .value = is_boolean ? 0 : hidden_score});
  }
  if (is_boolean) {
    request.boolean_mask = mask.as<Boolean>();
  } else {
    request.bias = mask;
  }
}

/// Gives a mask that is true where `mask` is, if that is set, and a <= b.
Tensor<Boolean> and_at_most(OperatorCall& call, const AnyTensor& mask, const TensorOrNumber<Any>& a,
                            const TensorOrNumber<Any>& b) {
  const AnyTensor holds = compare(call, CompareOp::less_equal, a, b);
  return (mask.is_set() ? binary(call, BinaryOp::logical_and, mask, holds) : holds).as<Boolean>();
}

/// The request's boolean mask, with its key lengths and its band worked in. Not set if it has none
/// of them. Query i has key i + offset on its diagonal, unless there are key lengths.
Tensor<Boolean> visible_keys(OperatorCall& call, const AttentionForward<Any>& request,
                             std::int64_t offset) {
  const std::int64_t queries = request.q.shape()[2];
  const AnyTensor key = call.compute(Range<Any>{.limit = request.k.shape()[2]});
  const auto column = [&](std::int64_t first) {
    return call.compute(Range<Any>{.start = first, .limit = first + queries}).reshape({queries, 1});
  };
  Tensor<Boolean> visible = request.boolean_mask;
  AnyTensor diagonal;
  if (request.key_lengths.is_set()) {
    const AnyTensor lengths =
        as_dtype(call, request.key_lengths, DType::i64).reshape({request.q.shape()[0], 1, 1, 1});
    visible = and_at_most(call, visible, key, binary(call, BinaryOp::subtract, lengths, 1));
    diagonal = binary(call, BinaryOp::add, lengths, column(-queries));
  } else {
    diagonal = column(offset);
  }
  if (const std::optional<std::int64_t> before = request.mask.before) {
    visible = and_at_most(call, visible, binary(call, BinaryOp::subtract, diagonal, *before), key);
  }
  if (const std::optional<std::int64_t> after = request.mask.after) {
    visible = and_at_most(call, visible, key, binary(call, BinaryOp::add, diagonal, *after));
  }
  return visible;
}

/// Sets the causal bound and the window, around a diagonal that starts at key `offset`.
void set_band(OperatorCall& call, AttentionForward<Any>& request, std::int64_t offset) {
  const std::int64_t queries = request.q.shape()[2];
  const std::int64_t keys = request.k.shape()[2];
  const auto bound = [&](std::string_view name) {
    const std::int64_t size = call.attributes().integer(name, -1);
    return size >= 0 && size < queries + keys ? std::optional(size) : std::nullopt;
  };
  request.mask.before = bound("left_window_size");
  request.mask.after = call.attributes().flag("is_causal") ? 0 : bound("right_window_size");
  if (!request.mask.before && !request.mask.after) {
    return;
  }
  if (offset == 0 && !request.key_lengths.is_set()) {
    request.mask.anchor = Anchor::top_left;
  } else if (offset + queries == keys || request.key_lengths.is_set()) {
    request.mask.anchor = Anchor::bottom_right;
  } else {
    request.boolean_mask = visible_keys(call, request, offset);
    request.mask = {};
  }
}

/// scale * q kᵀ as [batch, heads, queries, keys], in f32 at least.
AnyTensor scaled_scores(OperatorCall& call, const AttentionForward<Any>& request) {
  const Dims& q = request.q.shape();
  const Dims& k = request.k.shape();
  // The queries of all heads that share a key head are the rows of one matrix.
  const std::int64_t rows = k[1] == 0 ? 0 : q[1] / k[1] * q[2];
  const AnyTensor products =
      matrix_product(call, reshaped(call, widened(call, request.q), {q[0], k[1], rows, q[3]}),
                     transposed(widened(call, request.k)));
  return binary(call, BinaryOp::multiply, products.reshape({q[0], q[1], q[2], k[2]}),
                request.scale.value_or(default_attention_scale(q)));
}

AnyTensor scores_at(OperatorCall& call, const AttentionForward<Any>& request, std::int64_t offset,
                    ScoreStage stage) {
  AnyTensor scores = scaled_scores(call, request);
  if (stage >= ScoreStage::capped && request.soft_cap != 0) {
    scores = unary(call, UnaryOp::tanh, binary(call, BinaryOp::divide, scores, request.soft_cap));
    scores = binary(call, BinaryOp::multiply, scores, request.soft_cap);
  }
  if (stage < ScoreStage::masked) {
    return scores;
  }
  if (request.bias.is_set()) {
    scores = binary(call, BinaryOp::add, scores, as_dtype(call, request.bias, scores.dtype()));
  }
  if (const Tensor<Boolean> visible = visible_keys(call, request, offset); visible.is_set()) {
    scores = where(call, visible, scores, hidden_score);
  }
  if (stage == ScoreStage::masked) {
    return scores;
  }
  // A query that sees no key gets zeros, where a softmax gives NaN.
  const AnyTensor best = reduced(call, ReduceOp::max, scores, {3});
  return where(call, compare(call, CompareOp::equal, best, hidden_score), 0,
               call.compute(SoftmaxForward<Any>{.x = scores}));
}

}  // namespace

void check_attention_node(const Node& node) {
  const Attributes& attributes = node.attributes;
  if (is_given(node, AttentionInput::past_key) != is_given(node, AttentionInput::past_value)) {
    reject("past_key and past_value must be given together");
  }
  if (is_given(node, AttentionInput::past_key) && is_given(node, AttentionInput::key_lengths)) {
    reject("nonpad_kv_seqlen cannot be given with past_key");
  }
  for (const char* name : {"left_window_size", "right_window_size"}) {
    if (attributes.integer(name, -1) < -1) {
      reject("{} is {}, but must be at least -1", name, attributes.integer(name));
    }
  }
  if (const std::int64_t mode = attributes.integer("qk_matmul_output_mode", 0);
      mode < 0 || mode > static_cast<std::int64_t>(ScoreStage::softmax)) {
    decline("qk_matmul_output_mode is {}", mode);
  }
  if (attributes.real("softcap", 0) < 0) {
    decline("softcap is negative");
  }
  precision_in(attributes, "softmax_precision", DType::f32);
}

void lower_attention(OperatorCall& call) {
  using Input = AttentionInput;
  const Attributes& attributes = call.attributes();
  require_floating(call, {Input::q, Input::k, Input::v});
  const AnyTensor q = attention_operand(call, Input::q, "q_num_heads");
  const AnyTensor k =
      after_past(call, Input::past_key, attention_operand(call, Input::k, "kv_num_heads"));
  const AnyTensor v =
      after_past(call, Input::past_value, attention_operand(call, Input::v, "kv_num_heads"));
  call.set_output(1, k);
  call.set_output(2, v);

  const DType dtype = precision_in(attributes, "softmax_precision", DType::f32) == DType::f64
                          ? DType::f64
                          : dtype_for_both(q.dtype(), v.dtype());
  AttentionForward<Any> request{.q = as_dtype(call, q, dtype),
                                .k = as_dtype(call, k, dtype),
                                .v = as_dtype(call, v, dtype),
                                .soft_cap = attributes.real("softcap", 0)};
  if (attributes.has("scale")) {
    request.scale = attributes.real("scale");
  }
  if (call.has_input(Input::mask)) {
    set_given_mask(call, request);
  }
  request.key_lengths = parameter(call, Input::key_lengths, DType::i32).as<std::int32_t>();
  const std::int64_t past = call.has_input(Input::past_key) ? call.shape(Input::past_key)[2] : 0;
  set_band(call, request, past);

  const AnyTensor y = as_dtype(call, call.compute(request), q.dtype());
  call.set_output(0, call.shape(Input::q).size() == 3 ? merge_heads(call, y) : y);
  if (call.wants_output(3)) {
    const auto stage = static_cast<ScoreStage>(attributes.integer("qk_matmul_output_mode", 0));
    call.set_output(3, as_dtype(call, scores_at(call, request, past, stage), q.dtype()));
  }
}

}  // namespace cuactor::detail::ir::layers
