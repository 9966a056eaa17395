// The model's arithmetic. `compute` sends one request and returns its output at once, so each line
// below only queues work. A mistake travels on in the tensors, and shows when the result is read.

#include "llama.hpp"

namespace generate {

using namespace cuactor;

KvCache Llama::make_cache(const Sender& gpu, std::int64_t rows, std::int64_t context) const {
  const Dims shape{config_.layers, rows, config_.key_heads, context, config_.head_size};
  const auto positions = gpu.compute(Range<float>{.limit = context}).reshape({context, 1});
  const auto frequencies = gpu.upload<float>({config_.head_size / 2}, config_.rotary_frequencies);
  const auto angles = gpu.compute(Multiply<float>{positions, frequencies});
  return {.keys = gpu.zeros(embeddings_.dtype(), shape),
          .values = gpu.zeros(embeddings_.dtype(), shape),
          .cos = gpu.compute(Unary<float>{UnaryOp::cos, angles}),
          .sin = gpu.compute(Unary<float>{UnaryOp::sin, angles})};
}

AnyTensor Llama::forward(const Sender& gpu, const Batch& batch) const {
  const auto lengths =
      gpu.compute(Binary<std::int32_t>{BinaryOp::add, batch.starts, batch.tokens.shape()[1]});
  const std::int64_t inner = config_.inner_width;
  AnyTensor x =
      gpu.compute(Gather<Any>{.x = embeddings_, .indices = batch.tokens, .status = batch.status});

  for (std::int64_t index = 0; index < config_.layers; ++index) {
    const Layer& layer = layers_[static_cast<std::size_t>(index)];
    const AnyTensor attended =
        attend(gpu, normalise(gpu, x, layer.attention_norm), index, batch, lengths);
    layer.output.add_to(gpu, attended, x);

    const AnyTensor both = layer.gate_up(gpu, normalise(gpu, x, layer.feed_forward_norm));
    const AnyTensor gated = gpu.compute(Gated<Any>{.gate = both.slice(2, 0, inner),
                                                   .x = both.slice(2, inner, 2 * inner),
                                                   .activation = Activation::swish});
    layer.down.add_to(gpu, gated, x);
  }
  return x;
}

Tensor<float> Llama::logits(const Sender& gpu, const AnyTensor& hidden) const {
  // In 16 bits, the best few logits would often round to the same value.
  const Matmul<Any> product{.a = normalise(gpu, hidden, final_norm_), .b = unembedding_};
  return gpu.compute(product, {.dtype = DType::f32}).as<float>();
}

AnyTensor Llama::Linear::operator()(const Sender& gpu, const AnyTensor& x) const {
  return gpu.compute(Matmul<Any>{.a = x, .b = weight, .bias = bias});
}

void Llama::Linear::add_to(const Sender& gpu, const AnyTensor& x, const AnyTensor& sum) const {
  gpu.send(Matmul<Any>{.a = x, .b = weight, .y = sum, .bias = bias, .beta = 1});
}

AnyTensor Llama::normalise(const Sender& gpu, const AnyTensor& x, const AnyTensor& scale) const {
  return gpu.compute(RmsNormForward<Any>{.x = x, .scale = scale, .epsilon = config_.norm_epsilon});
}

AnyTensor Llama::attend(const Sender& gpu, const AnyTensor& x, std::int64_t index,
                        const Batch& batch, const Tensor<std::int32_t>& lengths) const {
  const Layer& layer = layers_[static_cast<std::size_t>(index)];
  const std::int64_t rows = batch.tokens.shape()[0];
  const std::int64_t tokens = batch.tokens.shape()[1];

  // The projection has the heads of the queries, then those of the keys, then those of the values.
  const AnyTensor projected =
      layer.query_key_value(gpu, x).reshape({rows, tokens, -1, config_.head_size});
  // Gives [rows, count, tokens, head size].
  const auto heads = [&](std::int64_t first, std::int64_t count, const AnyTensor& norm = {}) {
    const AnyTensor part = projected.slice(2, first, first + count);
    return (norm.is_set() ? normalise(gpu, part, norm) : part).permute({0, 2, 1, 3});
  };

  // The positions are on the device, so one graph serves every step.
  const AnyTensor keys = batch.cache.keys.select(0, index);
  const AnyTensor values = batch.cache.values.select(0, index);
  const AnyTensor queries = gpu.compute(
      RotateAndCache<Any>{.q = heads(0, config_.heads, layer.query_norm),
                          .k = heads(config_.heads, config_.key_heads, layer.key_norm),
                          .v = heads(config_.heads + config_.key_heads, config_.key_heads),
                          .cos = batch.cache.cos,
                          .sin = batch.cache.sin,
                          .positions = batch.starts,
                          .keys = keys,
                          .values = values,
                          .status = batch.status});

  // The new tokens are the last of each row, so the causal mask starts from the bottom right.
  const AttentionMask mask =
      config_.sliding_window
          ? AttentionMask::window(Anchor::bottom_right, *config_.sliding_window - 1, 0)
          : AttentionMask::causal(Anchor::bottom_right);
  const AnyTensor y = gpu.compute(AttentionForward<Any>{
      .q = queries, .k = keys, .v = values, .mask = mask, .key_lengths = lengths});
  return y.permute({0, 2, 1, 3}).reshape({rows, tokens, -1});
}

}  // namespace generate
