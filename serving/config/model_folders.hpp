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
  /// Changes when its settings change, or a file in `served`.
  std::string revision{};
};

/// The places that models are loaded from. Each call looks at the disk again. Thread-safe.
struct ModelFolders {
  /// Each is an ONNX file, one model's folder, or a folder laid out as NAME/VERSION/model.onnx.
  /// docs/cuactor-serve.md has the layouts, the names and the settings.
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
  /// It reads the folders before it returns. If a version fails to load, the old ones stay.
  [[nodiscard]] Future<void> load(const Repository& repository, std::string_view name) const;
  /// The same for one that `scan` or `find` gave.
  [[nodiscard]] Future<void> load(const Repository& repository, const StoredModel& model) const;
};

}  // namespace cuactor
