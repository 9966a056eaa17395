#pragma once

// Which files make up which model. Nothing here opens a file.

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <cuactor/base/result.hpp>

namespace cuactor::detail::serving {

inline constexpr const char* usual_model_file = "model.onnx";

/// Where one model's files are.
struct ModelLayout {
  std::string name{};
  /// The model's folder, or its lone file.
  std::filesystem::path origin{};
  /// The folder of each version. It may lack the model's file.
  std::map<std::int64_t, std::filesystem::path> versions{};
  /// Set for a lone file. Otherwise the settings choose it.
  std::optional<std::filesystem::path> file_name{};
  /// Each is set if it exists.
  std::optional<std::filesystem::path> settings_file{};
  std::optional<std::filesystem::path> triton_config{};
  std::vector<std::string> warnings{};
  std::optional<Error> error{};
};

/// The models at these paths, by name. Fails if a path cannot be read, or two models have one name.
Result<std::vector<ModelLayout>> find_layouts(const std::vector<std::filesystem::path>& paths);

/// A path, fit for one line of a message.
std::string printable_path(const std::filesystem::path& path);

}  // namespace cuactor::detail::serving
