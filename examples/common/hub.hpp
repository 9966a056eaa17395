#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace examples {

inline constexpr const char* config_file = "config.json";
/// A model's weights are this file, or else the shards that the index names.
inline constexpr const char* weights_file = "model.safetensors";
inline constexpr const char* index_file = "model.safetensors.index.json";

/// How to reach the Hugging Face hub.
struct Hub {
  std::filesystem::path cache{};
  /// The hub's `hf` command, as names on PATH or as paths. The first that exists is used.
  std::vector<std::string> clients{};

  /// The cache that the hub's own tools use, and `hf` from PATH or else from this build.
  static Hub from_environment();
};

/// A file that a program reads beside a model's weights.
struct ModelFile {
  ModelFile(const char* file) : name(file) {}

  std::string name;
  bool required = true;
};

/// A file that some models lack. It comes with the others, but is no reason for a download.
ModelFile if_present(const char* file);

/// The folder with a model's `files` and its weights. `model` is a folder, or else a name on the
/// hub, which is downloaded unless the cache has it. Throws `InputError`.
///
///     find_model(name, {"config.json", "tokenizer.json", if_present("generation_config.json")})
std::filesystem::path find_model(const std::string& model, const std::vector<ModelFile>& files,
                                 const Hub& hub = Hub::from_environment());

}  // namespace examples
