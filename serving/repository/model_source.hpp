#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include <cuactor/models/model.hpp>

namespace cuactor {

/// How a repository runs one model.
struct ModelSettings {
  /// Its dtype, its batching and the length of its queue.
  ModelOptions options{.batching = {.most_retries = 2}};
  Priority priority = Priority::normal;
  /// The most device memory, in bytes, for each version. Zero for no limit of its own.
  std::size_t memory_limit = 0;
  /// Gives each version a worker process of its own, so that its faults touch no other model.
  bool own_worker = false;
  /// Each is one call of `Model::warm_up` before the model counts as ready. With none, it guesses.
  std::vector<std::vector<InputShape>> warm_up{};
};

/// One version of a model, and how to load it.
struct ModelSource {
  std::string name{};
  /// From 1 on.
  std::int64_t version = 1;
  /// An ONNX file.
  std::filesystem::path file{};
  ModelSettings settings{};
  /// In place of a file: loads the model on that client of that device, with those options. It is
  /// called again if the device has to be replaced.
  std::function<Future<Model>(const Device&, const Client&, const ModelOptions&)> load{};
};

}  // namespace cuactor
