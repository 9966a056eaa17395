#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "files/vit_model.hpp"
#include "files/weight_reader.hpp"

namespace classify {
namespace {

using cuactor::Activation;

constexpr std::int64_t max_vit_figure = 1'000'000;

Activation activation_of(const Json& name) {
  static constexpr std::array<std::pair<std::string_view, Activation>, 7> activations{{
      {"gelu", Activation::gelu},
      {"gelu_new", Activation::approximate_gelu},
      {"gelu_fast", Activation::approximate_gelu},
      {"gelu_pytorch_tanh", Activation::approximate_gelu},
      {"relu", Activation::relu},
      {"silu", Activation::swish},
      {"swish", Activation::swish},
  }};
  for (const auto& [text, activation] : activations) {
    if (text == name.text()) {
      return activation;
    }
  }
  name.reject("gelu, gelu_new, gelu_fast, gelu_pytorch_tanh, relu, silu or swish");
}

std::int64_t figure(const Json& config, const std::string& key, std::int64_t if_absent) {
  const auto value = config.find(key);
  return value ? value->integer(1, max_vit_figure) : if_absent;
}

/// A model without its weights.
VitModel read_vit_architecture(const Json& config) {
  VitModel model;
  if (const auto size = config.find("image_size")) {
    model.image_size = size->square_side(max_vit_figure);
  }
  if (const auto size = config.find("patch_size")) {
    model.patch_size = size->square_side(model.image_size);
  }
  model.width = figure(config, "hidden_size", model.width);
  model.heads = figure(config, "num_attention_heads", model.heads);
  if (model.width % model.heads != 0) {
    config.at("num_attention_heads")
        .reject(fmt::format("a divisor of hidden_size, which is {}", model.width));
  }
  if (const auto epsilon = config.find("layer_norm_eps")) {
    model.epsilon = epsilon->between(0, 1);
  }
  if (const auto name = config.find("hidden_act")) {
    model.activation = activation_of(*name);
  }
  return model;
}

Affine take_affine(WeightReader& reader, const std::string& name, const cuactor::Dims& shape,
                   bool has_bias = true) {
  return {.weights = reader.take(name + ".weight", shape),
          .bias = has_bias ? reader.take(name + ".bias", {shape[0]})
                           : std::vector<float>(static_cast<std::size_t>(shape[0]))};
}

Affine take_qkv(WeightReader& reader, const std::string& name, std::int64_t width, bool has_bias) {
  Affine packed;
  for (const char* part : {".query", ".key", ".value"}) {
    const auto [weights, bias] = take_affine(reader, name + part, {width, width}, has_bias);
    packed.weights.insert(packed.weights.end(), weights.begin(), weights.end());
    packed.bias.insert(packed.bias.end(), bias.begin(), bias.end());
  }
  return packed;
}

void take_embeddings(WeightReader& reader, VitModel& model) {
  Affine patches = take_affine(reader, "vit.embeddings.patch_embeddings.projection",
                               {model.width, 3, model.patch_size, model.patch_size});
  model.patch_weights = std::move(patches.weights);
  const std::vector<float> first = reader.take("vit.embeddings.cls_token", {1, 1, model.width});
  model.positions =
      reader.take("vit.embeddings.position_embeddings", {1, model.tokens(), model.width});
  for (std::size_t index = 0; index < model.positions.size(); ++index) {
    model.positions[index] += (index < first.size() ? first : patches.bias)[index % first.size()];
  }
}

}  // namespace

VitModel VitModel::read(const Json& config, const std::filesystem::path& folder,
                        std::int64_t classes) {
  VitModel model = read_vit_architecture(config);
  const std::int64_t width = model.width;
  const std::int64_t depth = figure(config, "num_hidden_layers", 12);
  const std::int64_t inner = figure(config, "intermediate_size", 3072);
  const bool qkv_bias = config.flag("qkv_bias", true);

  WeightReader reader(folder);
  take_embeddings(reader, model);
  for (std::int64_t layer = 0; layer < depth; ++layer) {
    const std::string name = fmt::format("vit.encoder.layer.{}.", layer);
    EncoderLayer<Affine>& added = model.layers.emplace_back();
    added.attention_norm = take_affine(reader, name + "layernorm_before", {width});
    added.qkv = take_qkv(reader, name + "attention.attention", width, qkv_bias);
    added.projection = take_affine(reader, name + "attention.output.dense", {width, width});
    added.mlp_norm = take_affine(reader, name + "layernorm_after", {width});
    added.expansion = take_affine(reader, name + "intermediate.dense", {inner, width});
    added.contraction = take_affine(reader, name + "output.dense", {width, inner});
  }
  model.final_norm = take_affine(reader, "vit.layernorm", {width});
  model.head = take_affine(reader, "classifier", {classes, width});
  // Some checkpoints keep the backbone's pooler, which the classifier does not use.
  reader.check_all_taken("vit.pooler.");
  return model;
}

}  // namespace classify
