// The model's arithmetic. `compute` sends one request and returns its output at once, so each line
// below only queues work. A mistake travels on in the tensors, and shows when the result is read.

#include "llama.hpp"

namespace generate {

using namespace cuactor;

KvCache Llama::make_cache(const Sender& gpu, std::int64_t rows, std::int64_t context) const {
  const Dims shape{config_.layers, rows, config_.key_heads, context, config_.head_size};
  return {gpu.zeros(embeddings_.dtype(), shape), gpu.zeros(embeddings_.dtype(), shape)};
}

AnyTensor Llama::forward(const Sender& gpu, const Batch& batch) const {
  const Positions positions = locate(gpu, batch);
  AnyTensor x =
      gpu.compute(Gather<Any>{.x = embeddings_, .indices = batch.tokens, .status = batch.status});

  for (std::int64_t index = 0; index < config_.layers; ++index) {
    const Layer& layer = layers_[static_cast<std::size_t>(index)];
    const AnyTensor attended =
        attend(gpu, normalise(gpu, x, layer.attention_norm), index, batch, positions);
    x = gpu.compute(Add<Any>{x, layer.output(gpu, attended)});

    const AnyTensor normal = normalise(gpu, x, layer.feed_forward_norm);
    const AnyTensor gated = gpu.compute(Gated<Any>{.gate = layer.gate(gpu, normal),
                                                   .x = layer.up(gpu, normal),
                                                   .activation = Activation::swish});
    x = gpu.compute(Add<Any>{x, layer.down(gpu, gated)});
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

AnyTensor Llama::normalise(const Sender& gpu, const AnyTensor& x, const AnyTensor& scale) const {
  return gpu.compute(RmsNormForward<Any>{.x = x, .scale = scale, .epsilon = config_.norm_epsilon});
}

// This is computed on the device, so that one graph serves every position.
Llama::Positions Llama::locate(const Sender& gpu, const Batch& batch) const {
  const std::int64_t count = batch.tokens.shape()[1];
  const auto starts = gpu.compute(Cast<std::int32_t, float>{batch.starts}).reshape({-1, 1, 1});
  const auto steps = gpu.compute(Range<float>{.limit = count}).reshape({count, 1});
  const auto frequencies = gpu.upload<float>({config_.head_size / 2}, config_.rotary_frequencies);
  const auto angles =
      gpu.compute(Multiply<float>{gpu.compute(Add<float>{starts, steps}), frequencies});
  return {.cos = gpu.compute(Unary<float>{UnaryOp::cos, angles}),
          .sin = gpu.compute(Unary<float>{UnaryOp::sin, angles}),
          .lengths = gpu.compute(Binary<std::int32_t>{BinaryOp::add, batch.starts, count})};
}

AnyTensor Llama::attend(const Sender& gpu, const AnyTensor& x, std::int64_t index,
                        const Batch& batch, const Positions& positions) const {
  const Layer& layer = layers_[static_cast<std::size_t>(index)];
  const std::int64_t rows = batch.tokens.shape()[0];
  const std::int64_t tokens = batch.tokens.shape()[1];

  // Gives a view [rows, heads, tokens, head size] of the projection.
  const auto project = [&](const Linear& linear, const AnyTensor& norm = {}) {
    const AnyTensor heads = linear(gpu, x).reshape({rows, tokens, -1, config_.head_size});
    return (norm.is_set() ? normalise(gpu, heads, norm) : heads).permute({0, 2, 1, 3});
  };
  const auto rotate = [&](const AnyTensor& heads) {
    return gpu.compute(
        RotaryEmbedding<Any>{.x = heads, .cos = positions.cos, .sin = positions.sin});
  };
  // Gives this layer's part of the cache, with the new tokens in it.
  const auto remember = [&](const AnyTensor& heads, const AnyTensor& all_layers) {
    AnyTensor cache = all_layers.select(0, index);
    gpu.send(AppendToCache<Any>{
        .x = heads, .cache = cache, .positions = batch.starts, .status = batch.status});
    return cache;
  };

  // The new tokens are the last of each row, so the causal mask starts from the bottom right.
  const AttentionMask mask =
      config_.sliding_window
          ? AttentionMask::window(Anchor::bottom_right, *config_.sliding_window - 1, 0)
          : AttentionMask::causal(Anchor::bottom_right);
  const AnyTensor y = gpu.compute(AttentionForward<Any>{
      .q = rotate(project(layer.query, layer.query_norm)),
      .k = remember(rotate(project(layer.key, layer.key_norm)), batch.cache.keys),
      .v = remember(project(layer.value), batch.cache.values),
      .mask = mask,
      .key_lengths = positions.lengths});
  return y.permute({0, 2, 1, 3}).reshape({rows, tokens, -1});
}

}  // namespace generate
