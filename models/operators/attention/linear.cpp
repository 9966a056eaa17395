// ONNX's LinearAttention. Each head has a matrix as its state, which every token updates with its
// key and value, and then reads with its query. There is no request for that, so each token takes
// several.

#include <cmath>
#include <string>

#include <cuactor/messages/ops/copy.hpp>
#include <cuactor/messages/ops/matmul.hpp>
#include <cuactor/models/operators/attention/attention.hpp>
#include <cuactor/models/operators/products/products.hpp>

namespace cuactor::detail::ir::layers {
namespace {

struct LinearInput {
  enum : std::size_t { q, k, v, state, decay, rate };
};

constexpr std::int64_t most_linear_tokens = 4096;

/// All in f32, as [batch, key heads, heads for each key head, tokens, size]. Either the queries or
/// the values can have several heads for each key head, and the others broadcast over them.
struct LinearOperands {
  AnyTensor q;
  AnyTensor k;
  AnyTensor v;
  /// Each optional. The factor by which the state decays, and the delta rule's rate.
  AnyTensor decay{};
  AnyTensor rate{};
};

AnyTensor grouped_heads(OperatorCall& call, std::size_t index, std::int64_t key_heads,
                        std::int64_t heads) {
  const AnyTensor x = as_dtype(call, split_heads(call, index, heads), DType::f32);
  const Dims& shape = x.shape();
  const Dims& q = call.shape(LinearInput::q);
  require_shape(call, index, {q[0], q[1], call.shape(index)[2]});
  return reshaped(call, x, {shape[0], key_heads, heads / key_heads, shape[2], shape[3]});
}

LinearOperands linear_operands(OperatorCall& call) {
  using Input = LinearInput;
  const Attributes& attributes = call.attributes();
  const std::int64_t key_heads = attributes.integer("kv_num_heads");
  const std::int64_t given = attributes.integer("v_num_heads", 0);
  const std::int64_t value_heads = given == 0 ? key_heads : given;
  LinearOperands in{
      .q = grouped_heads(call, Input::q, key_heads, attributes.integer("q_num_heads")),
      .k = grouped_heads(call, Input::k, key_heads, key_heads),
      .v = grouped_heads(call, Input::v, key_heads, value_heads)};
  const std::int64_t key_size = in.k.shape()[4];
  if (key_size == 0 || in.q.shape()[4] != key_size) {
    reject("a query has size {} and a key {}, but they must be equal and above 0", in.q.shape()[4],
           key_size);
  }
  if (call.has_input(Input::decay)) {
    in.decay = unary(call, UnaryOp::exp, grouped_heads(call, Input::decay, key_heads, value_heads));
    if (const std::int64_t size = in.decay.shape()[4]; size != 1 && size != key_size) {
      reject("decay has {} elements for each head, but must have 1 or {}", size, key_size);
    }
  }
  if (call.has_input(Input::rate)) {
    const bool is_shared = shape_with_rank(call, Input::rate, 3, 3)[2] == 1;
    require_shape(call, Input::rate,
                  {in.q.shape()[0], in.q.shape()[3], is_shared ? 1 : value_heads});
    in.rate = is_shared ? grouped_heads(call, Input::rate, 1, 1)
                        : grouped_heads(call, Input::rate, key_heads, value_heads);
  }
  return in;
}

AnyTensor state_after_token(OperatorCall& call, const LinearOperands& in, AnyTensor state,
                            std::int64_t token) {
  const auto row = [&](const AnyTensor& x) { return x.slice(3, token, token + 1); };
  if (in.decay.is_set()) {
    state = binary(call, BinaryOp::multiply, state, transposed(row(in.decay)));
  }
  AnyTensor update = row(in.v);
  if (in.rate.is_set()) {
    update = binary(call, BinaryOp::subtract, update, matrix_product(call, row(in.k), state));
    update = binary(call, BinaryOp::multiply, update, row(in.rate));
  }
  return binary(call, BinaryOp::add, state,
                binary(call, BinaryOp::multiply, transposed(row(in.k)), update));
}

}  // namespace

void check_linear_attention(const Node& node) {
  const Attributes& attributes = node.attributes;
  const std::string rule = attributes.text("update_rule", "gated_delta");
  const bool is_gated = rule == "gated" || rule == "gated_delta";
  const bool is_delta = rule == "delta" || rule == "gated_delta";
  if (!is_gated && !is_delta && rule != "linear") {
    decline("the update_rule is not known");
  }
  if (is_gated != is_given(node, LinearInput::decay) ||
      is_delta != is_given(node, LinearInput::rate)) {
    reject("decay and beta must be given just where the update_rule {} uses them", rule);
  }
  const std::int64_t q = attributes.integer("q_num_heads");
  const std::int64_t k = attributes.integer("kv_num_heads");
  const std::int64_t v = attributes.integer("v_num_heads", 0);
  if (q < 1 || k < 1 || v < 0 || q % k != 0 || v % k != 0 || (v > 0 && q != k)) {
    reject("q_num_heads {}, kv_num_heads {} and v_num_heads {} do not fit together", q, k, v);
  }
}

void lower_linear_attention(OperatorCall& call) {
  using Input = LinearInput;
  require_floating(call, {Input::q, Input::k, Input::v, Input::state, Input::decay, Input::rate});
  const LinearOperands in = linear_operands(call);
  const Dims& q = in.q.shape();
  const Dims& v = in.v.shape();
  const std::int64_t tokens = q[3];
  if (tokens > most_linear_tokens) {
    decline("it has {} tokens, but takes at most {}", tokens, most_linear_tokens);
  }
  const Dims grouped_state{v[0], v[1], v[2], q[4], v[4]};
  const Dims state_shape{v[0], v[1] * v[2], q[4], v[4]};
  require_shape(call, Input::state, state_shape);
  const bool has_state = call.has_input(Input::state);
  const DType state_dtype = call.dtype(has_state ? Input::state : Input::q);
  AnyTensor state = has_state
                        ? reshaped(call, parameter(call, Input::state, DType::f32), grouped_state)
                        : filled_with(call, DType::f32, grouped_state, 0);

  const std::int64_t group = q[2] * v[2];  // One of the two is 1.
  const AnyTensor y = call.sender().uninitialized(DType::f32, {q[0], tokens, q[1], group, v[4]});
  AnyTensor states;
  if (call.wants_output(2)) {
    states = call.sender().uninitialized(state_dtype, {v[0], tokens, v[1] * v[2], q[4], v[4]});
  }
  const double given = call.attributes().real("scale", 0);
  const double scale = given == 0 ? 1 / std::sqrt(static_cast<double>(q[4])) : given;
  for (std::int64_t token = 0; token < tokens; ++token) {
    state = state_after_token(call, in, state, token);
    call.send(Matmul<Any>{.a = in.q.slice(3, token, token + 1),
                          .b = state,
                          .y = y.slice(1, token, token + 1).permute({0, 2, 3, 1, 4}),
                          .alpha = scale});
    if (states.is_set()) {
      call.send(Cast<Any, Any>{reshaped(call, state, state_shape), states.select(1, token)});
    }
  }
  const AnyTensor output = as_dtype(call, y, call.dtype(Input::q));
  call.set_output(0, reshaped(call, output, {q[0], tokens, count_of(y.shape(), 2)}));
  call.set_output(1, as_dtype(call, reshaped(call, state, state_shape), state_dtype));
  call.set_output(2, states);
}

}  // namespace cuactor::detail::ir::layers
