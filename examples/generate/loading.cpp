// Finds each of the model's tensors by the name that transformers gives it.

#include <algorithm>
#include <array>
#include <string_view>

#include <fmt/format.h>

#include "common/file.hpp"
#include "llama.hpp"

namespace generate {
namespace {

/// Throws if there is no such tensor, or it has another shape.
AnyTensor take(const cuactor::Weights& weights, const std::string& name,
               const cuactor::Dims& shape) {
  AnyTensor tensor = weights.get(name, shape);
  tensor.ready().get().value();
  return tensor;
}

AnyTensor take_if_present(const cuactor::Weights& weights, const std::string& name,
                          const cuactor::Dims& shape) {
  return weights.contains(name) ? take(weights, name, shape) : AnyTensor();
}

bool is_loaded_alone(const std::string& name) {
  constexpr std::array stacked{".q_proj.", ".k_proj.", ".v_proj.", ".gate_proj.", ".up_proj."};
  return std::ranges::none_of(
      stacked, [&](std::string_view part) { return name.find(part) != std::string::npos; });
}

}  // namespace

Llama::Llama(const cuactor::Device& gpu, const std::filesystem::path& folder, cuactor::DType dtype)
    : config_(Config::read(folder)), stacked_(gpu, dtype) {
  const cuactor::Weights weights =
      cuactor::load_weights(gpu, folder, {.dtype = dtype, .select = is_loaded_alone}).get().value();

  const cuactor::Dims table{config_.vocabulary, config_.width};
  embeddings_ = take(weights, "model.embed_tokens.weight", table);
  for (std::int64_t index = 0; index < config_.layers; ++index) {
    layers_.push_back(take_layer(weights, index));
  }
  if (weights.contains(fmt::format("model.layers.{}.input_layernorm.weight", config_.layers))) {
    throw examples::InputError(
        folder.string(),
        fmt::format("the weights have more than the config's {} layers", config_.layers));
  }
  final_norm_ = take(weights, "model.norm.weight", {config_.width});
  const bool is_tied = config_.tied_embeddings && !weights.contains("lm_head.weight");
  unembedding_ = (is_tied ? embeddings_ : take(weights, "lm_head.weight", table)).permute({1, 0});
}

Llama::Layer Llama::take_layer(const cuactor::Weights& weights, std::int64_t index) {
  const std::string prefix = fmt::format("model.layers.{}.", index);
  const auto linear = [&](const std::string& name, std::int64_t inputs, std::int64_t outputs) {
    return Linear{
        .weight = take(weights, prefix + name + ".weight", {outputs, inputs}).permute({1, 0}),
        .bias = take_if_present(weights, prefix + name + ".bias", {outputs})};
  };
  const std::int64_t width = config_.width;
  const std::int64_t head = config_.head_size;
  const auto stacked_linear = [&](const std::vector<std::pair<std::string, std::int64_t>>& parts) {
    const cuactor::Checkpoint& file = weights.checkpoint();
    const bool has_bias = std::ranges::any_of(parts, [&](const auto& part) {
      return file.find(prefix + part.first + ".bias") != nullptr;
    });
    std::vector<cuactor::StoredTensor> matrices;
    std::vector<cuactor::StoredTensor> biases;
    for (const auto& [name, outputs] : parts) {
      matrices.push_back(file.tensor(prefix + name + ".weight", {outputs, width}).value());
      if (has_bias) {
        biases.push_back(file.tensor(prefix + name + ".bias", {outputs}).value());
      }
    }
    return Linear{.weight = stacked_.load(matrices).permute({1, 0}),
                  .bias = has_bias ? stacked_.load(biases) : AnyTensor()};
  };
  return {.attention_norm = take(weights, prefix + "input_layernorm.weight", {width}),
          .query_key_value = stacked_linear({{"self_attn.q_proj", config_.heads * head},
                                             {"self_attn.k_proj", config_.key_heads * head},
                                             {"self_attn.v_proj", config_.key_heads * head}}),
          .output = linear("self_attn.o_proj", config_.heads * head, width),
          .query_norm = take_if_present(weights, prefix + "self_attn.q_norm.weight", {head}),
          .key_norm = take_if_present(weights, prefix + "self_attn.k_norm.weight", {head}),
          .feed_forward_norm = take(weights, prefix + "post_attention_layernorm.weight", {width}),
          .gate_up = stacked_linear(
              {{"mlp.gate_proj", config_.inner_width}, {"mlp.up_proj", config_.inner_width}}),
          .down = linear("mlp.down_proj", config_.inner_width, width)};
}

}  // namespace generate
