#pragma once

// What a model's own files of settings say.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <cuactor/serving/config/layout.hpp>
#include <cuactor/serving/repository/model_source.hpp>

namespace cuactor::detail::serving {

/// The most rows that a file may give a batch.
inline constexpr std::int64_t most_configured_rows = 65536;
/// The longest that a file may let a run wait for others.
inline constexpr std::int64_t most_configured_delay_ms = 60'000;

/// Which versions to serve.
struct VersionChoice {
  /// How many of the newest, unless `listed` has any.
  std::size_t newest = 1;
  std::vector<std::int64_t> listed{};
};

struct StoredConfig {
  ModelSettings settings{};
  VersionChoice versions{};
  /// In each version's folder.
  std::filesystem::path file_name = usual_model_file;
  std::vector<std::string> warnings{};
};

// Each changes what the text sets, and leaves the rest. Messages begin with `file`.

Result<void> apply_toml_settings(std::string_view text, const std::string& file,
                                 StoredConfig& config);
Result<void> apply_triton_config(std::string_view text, const std::string& file,
                                 std::string_view model_name, StoredConfig& config);

}  // namespace cuactor::detail::serving
