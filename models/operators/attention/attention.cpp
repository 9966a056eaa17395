#include <vector>

#include <cuactor/messages/ops/language/rotary.hpp>
#include <cuactor/models/operators/attention/attention.hpp>
#include <cuactor/models/operators/families.hpp>

namespace cuactor::detail::ir {
namespace layers {
namespace {

void lower_rotary_embedding(OperatorCall& call) {
  const Attributes& attributes = call.attributes();
  require_floating(call, {0, 1, 2});
  const bool is_merged = shape_with_rank(call, 0, 3, 4).size() == 3;
  const bool has_positions = call.has_input(3);
  if (has_positions) {
    shape_with_rank(call, 3, 2, 2);
  }
  const DType dtype = call.dtype(0);
  const DType table_dtype = call.dtype(1) == dtype ? dtype : working_dtype(dtype);
  RotaryEmbedding<Any> request{
      .x = is_merged ? split_heads(call, 0, attributes.integer("num_heads")) : call.input(0),
      .cos = parameter(call, 1, table_dtype),
      .sin = parameter(call, 2, table_dtype),
      .positions = call.optional_input(3),
      .status = has_positions ? call.index_status() : Tensor<std::int64_t>(),
      .interleaved = attributes.flag("interleaved"),
      .rotated_size = attributes.integer("rotary_embedding_dim", 0)};
  if (is_merged) {
    const Dims& x = request.x.shape();
    request.y = call.sender().uninitialized(dtype, {x[0], x[2], x[1], x[3]}).permute({0, 2, 1, 3});
  }
  const AnyTensor y = call.compute(request);
  call.set_output(0, is_merged ? merge_heads(call, y) : y);
}

}  // namespace

AnyTensor split_heads(OperatorCall& call, std::size_t index, std::int64_t heads) {
  const Dims& x = shape_with_rank(call, index, 3, 3);
  if (heads < 1 || x[2] % heads != 0) {
    reject("input {} has shape {}, whose last axis does not split into {} heads", index, x, heads);
  }
  return reshaped(call, call.input(index), {x[0], x[1], heads, x[2] / heads}).permute({0, 2, 1, 3});
}

AnyTensor merge_heads(OperatorCall& call, const AnyTensor& x) {
  const Dims& shape = x.shape();
  return reshaped(call, x.permute({0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

}  // namespace layers

std::vector<Operator> attention_operators() {
  return {
      {.type = "Attention",
       .since = 23,
       .lower = layers::lower_attention,
       .inputs = 7,
       .attributes = "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode "
                     "right_window_size scale softcap softmax_precision",
       .check = layers::check_attention_node,
       .limits = "the softmax is never less precise than f32"},
      {.type = "LinearAttention",
       .since = 27,
       .lower = layers::lower_linear_attention,
       .inputs = 6,
       .attributes = "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads",
       .check = layers::check_linear_attention,
       .limits = "up to 4,096 tokens, which it takes one at a time"},
      {.type = "RotaryEmbedding",
       .since = 23,
       .lower = layers::lower_rotary_embedding,
       .inputs = 4,
       .attributes = "interleaved num_heads rotary_embedding_dim"},
  };
}

}  // namespace cuactor::detail::ir
