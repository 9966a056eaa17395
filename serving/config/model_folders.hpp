#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <cuactor/serving/repository/repository.hpp>

namespace cuactor {

/// A model, as it is on disk at one moment.
struct StoredModel {
  std::string name{};
  /// All that it has, ascending.
  std::vector<std::int64_t> versions{};
  /// Those that its settings ask to serve. By default the newest.
  std::vector<ModelSource> served{};
  /// What its files ask for that has no effect here.
  std::vector<std::string> warnings{};
  /// Why it cannot be loaded, such as a mistake in its settings.
  std::optional<Error> error{};
};

/// The places that models are loaded from. Each call looks at the disk again. Thread-safe.
struct ModelFolders {
  /// Each is an ONNX file, or a folder laid out as NAME/VERSION/model.onnx.
  std::vector<std::filesystem::path> paths{};
  /// What a model's own settings leave open.
  ModelSettings defaults{};
  /// Gets a model's `warnings` when it is loaded.
  std::function<void(const std::string&)> warn{};

  /// By name. Fails if a path is missing, or two models have one name.
  [[nodiscard]] Result<std::vector<StoredModel>> scan() const;
  /// Fails with `not_found` unless `scan` would list the name. So a name never leads elsewhere.
  [[nodiscard]] Result<StoredModel> find(std::string_view name) const;
  /// Makes the repository serve the model's `served` versions and no others, with no run lost.
  [[nodiscard]] Future<void> load(const Repository& repository, std::string_view name) const;
};

}  // namespace cuactor
