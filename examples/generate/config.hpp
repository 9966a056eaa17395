#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace generate {

/// The index of a word or a piece of one in the model's vocabulary.
using Token = std::int32_t;

inline constexpr const char* generation_config_file = "generation_config.json";

/// A model's sizes and settings, from the JSON files that Hugging Face's transformers writes.
struct Config {
  /// Throws `examples::InputError`, also for a setting that this example cannot honour.
  static Config read(const std::filesystem::path& folder);

  std::int64_t vocabulary = 0;
  std::int64_t layers = 0;
  /// How many values stand for one token between layers, and inside a feed-forward block.
  std::int64_t width = 0;
  std::int64_t inner_width = 0;
  std::int64_t heads = 0;
  /// Each is shared by `heads / key_heads` heads.
  std::int64_t key_heads = 0;
  std::int64_t head_size = 0;
  /// The most tokens that a conversation can have.
  std::int64_t max_context = 0;
  /// If set, a token attends only to this many, itself included.
  std::optional<std::int64_t> sliding_window{};
  double norm_epsilon = 0;
  /// Whether the last product uses the embedding table as its weights, unless it has its own.
  bool tied_embeddings = false;
  /// For each pair of a head's values: the angle, in radians, by which each position turns it.
  std::vector<float> rotary_frequencies{};
  /// Any of these ends an answer.
  std::vector<Token> end_tokens{};
};

}  // namespace generate
