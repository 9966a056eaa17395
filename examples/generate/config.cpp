#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>

#include "common/hub.hpp"
#include "common/json.hpp"
#include "config.hpp"

namespace generate {
namespace {

using examples::Json;

constexpr std::int64_t max_size = 1 << 24;

std::int64_t size_or(const Json& json, const std::string& key, std::int64_t if_absent) {
  const std::optional<Json> found = json.find(key);
  return found ? found->integer(1, max_size) : if_absent;
}

void refuse_what_is_not_built(const Json& json) {
  const Json type = json.at("model_type");
  if (const std::string name = type.text();
      name != "llama" && name != "mistral" && name != "qwen2" && name != "qwen3") {
    type.reject("llama, mistral, qwen2 or qwen3");
  }
  if (const auto activation = json.find("hidden_act"); activation && activation->text() != "silu") {
    activation->reject("silu");
  }
  if (const auto quantization = json.find("quantization_config")) {
    quantization->reject("absent, since quantized weights are not supported");
  }
  if (json.flag("use_sliding_window", false)) {
    json.at("use_sliding_window").reject("false");
  }
}

/// Llama 3 reaches further than it was first trained to, by slowing its slow rotations down more.
double llama3_frequency(double frequency, const Json& rope) {
  const double factor = rope.at("factor").between(1, max_size);
  const double low = rope.at("low_freq_factor").between(0, max_size);
  const double high = rope.at("high_freq_factor").between(std::nextafter(low, max_size), max_size);
  const double trained_context = rope.at("original_max_position_embeddings").between(1, max_size);
  const double turns = trained_context * frequency / (2 * std::numbers::pi);
  return std::lerp(frequency / factor, frequency,
                   std::clamp((turns - low) / (high - low), 0.0, 1.0));
}

double scaled_frequency(double frequency, const Json& rope) {
  const auto type = rope.find("rope_type") ? rope.find("rope_type") : rope.find("type");
  const std::string name = type ? type->text() : "default";
  if (name == "linear") {
    return frequency / rope.at("factor").between(1, max_size);
  }
  if (name == "llama3") {
    return llama3_frequency(frequency, rope);
  }
  if (name != "default") {
    type->reject("default, linear or llama3");
  }
  return frequency;
}

std::vector<float> read_rotary_frequencies(const Json& json, std::int64_t head_size) {
  // transformers 5 moved rope_theta and the members of rope_scaling into rope_parameters.
  const auto rope =
      json.find("rope_scaling") ? json.find("rope_scaling") : json.find("rope_parameters");
  const auto theta =
      rope && rope->find("rope_theta") ? rope->find("rope_theta") : json.find("rope_theta");
  const double base = theta ? theta->between(1, 1e12) : 10000;
  std::vector<float> frequencies;
  for (std::int64_t index = 0; index < head_size; index += 2) {
    const double frequency =
        std::pow(base, -static_cast<double>(index) / static_cast<double>(head_size));
    frequencies.push_back(
        static_cast<float>(rope ? scaled_frequency(frequency, *rope) : frequency));
  }
  return frequencies;
}

std::optional<std::int64_t> read_sliding_window(const Json& json) {
  const std::vector<std::string> keys = json.keys();
  if (!json.find("sliding_window") && std::ranges::count(keys, "sliding_window") > 0) {
    return std::nullopt;  // It is null.
  }
  if (const std::optional<Json> types = json.find("layer_types")) {
    for (const Json& type : types->elements()) {
      if (type.text() != "sliding_attention") {
        type.reject("sliding_attention, since all layers here have the same window");
      }
    }
  }
  return size_or(json, "sliding_window", 4096);
}

std::vector<Token> read_end_tokens(const Json& json) {
  std::vector<Token> tokens;
  if (const std::optional<Json> given = json.find("eos_token_id")) {
    for (const Json& id : given->is_number() ? std::vector{*given} : given->elements()) {
      tokens.push_back(static_cast<Token>(id.integer(0, max_size)));
    }
  }
  return tokens;
}

}  // namespace

Config Config::read(const std::filesystem::path& folder) {
  const Json json = Json::read(folder / examples::config_file);
  refuse_what_is_not_built(json);

  Config config;
  config.vocabulary = json.at("vocab_size").integer(1, max_size);
  config.layers = json.at("num_hidden_layers").integer(1, 1024);
  config.width = json.at("hidden_size").integer(1, max_size);
  config.inner_width = json.at("intermediate_size").integer(1, max_size);
  config.heads = json.at("num_attention_heads").integer(1, config.width);
  config.key_heads = size_or(json, "num_key_value_heads", config.heads);
  if (config.heads % config.key_heads != 0) {
    json.at("num_key_value_heads").reject("a divisor of num_attention_heads");
  }
  config.head_size = size_or(json, "head_dim", config.width / config.heads);
  config.max_context = size_or(json, "max_position_embeddings", 2048);
  if (json.at("model_type").text() == "mistral") {
    config.sliding_window = read_sliding_window(json);
  }
  const std::optional<Json> epsilon = json.find("rms_norm_eps");
  config.norm_epsilon = epsilon ? epsilon->between(0, 1) : 1e-6;
  config.tied_embeddings = json.flag("tie_word_embeddings", false);
  config.rotary_frequencies = read_rotary_frequencies(json, config.head_size);

  if (const auto path = folder / generation_config_file; std::filesystem::exists(path)) {
    config.end_tokens = read_end_tokens(Json::read(path));
  }
  if (config.end_tokens.empty()) {
    config.end_tokens = read_end_tokens(json);
  }
  return config;
}

}  // namespace generate
