#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cuactor/base/files.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/serving/config/model_config.hpp>
#include <cuactor/serving/config/model_folders.hpp>

namespace cuactor::detail::serving {
namespace {

constexpr std::size_t most_settings_bytes = std::size_t{64} << 10U;

/// As UTF-8, without a byte order mark.
Result<std::string> read_settings_text(const std::filesystem::path& file) {
  auto text = read_file(file, most_settings_bytes);
  if (!text && access(file.c_str(), R_OK) != 0) {
    const std::error_code error(errno, std::generic_category());
    return invalid("{} cannot be read: {}", printable_path(file), error.message());
  }
  if (!text) {
    return invalid("{} must be a plain file of at most {} KiB", printable_path(file),
                   most_settings_bytes >> 10U);
  }
  if (text->find('\0') != std::string::npos) {
    return invalid("{} is UTF-16, or no text at all: save it as UTF-8", printable_path(file));
  }
  return text->starts_with("\xef\xbb\xbf") ? text->substr(3) : std::move(*text);
}

/// A file that is replaced has a new inode, and one that is written over has a new time.
std::string file_revision(const std::filesystem::path& file) {
  struct stat status{};
  stat(file.c_str(), &status);
  return fmt::format("{} {} {} {}.{}\n", file.string(), status.st_ino, status.st_size,
                     status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

/// cuactor's own file comes last, and so wins.
Result<void> read_stored_config(const ModelLayout& layout, StoredConfig& config,
                                std::string& revision) {
  if (const auto& file = layout.triton_config) {
    const auto text = read_settings_text(*file);
    CUACTOR_TRY(text);
    revision += *text;
    CUACTOR_TRY(apply_triton_config(*text, printable_path(*file), layout.name, config));
  }
  if (const auto& file = layout.settings_file) {
    const auto text = read_settings_text(*file);
    CUACTOR_TRY(text);
    revision += *text;
    CUACTOR_TRY(apply_toml_settings(*text, printable_path(*file), config));
  }
  return {};
}

Result<std::vector<std::int64_t>> choose_versions(const VersionChoice& choice,
                                                  const std::vector<std::int64_t>& present) {
  if (choice.listed.empty()) {
    const auto count = static_cast<std::ptrdiff_t>(std::min(choice.newest, present.size()));
    return std::vector(present.end() - count, present.end());
  }
  std::vector<std::int64_t> chosen = choice.listed;
  std::ranges::sort(chosen);
  chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
  for (const std::int64_t version : chosen) {
    if (!std::ranges::binary_search(present, version)) {
      return invalid("its settings ask for version {}, but it has only {}", version,
                     fmt::join(present, ", "));
    }
  }
  return chosen;
}

Result<void> fill_stored_model(const ModelLayout& layout, const ModelSettings& defaults,
                               StoredModel& model) {
  StoredConfig config{.settings = defaults, .warnings = layout.warnings};
  const Result<void> read = read_stored_config(layout, config, model.revision);
  model.warnings = std::move(config.warnings);

  const std::filesystem::path file_name = layout.file_name.value_or(config.file_name);
  for (const auto& [version, folder] : layout.versions) {
    std::error_code error;
    if (std::filesystem::exists(folder / file_name, error)) {
      model.versions.push_back(version);
    } else {
      model.warnings.push_back(fmt::format("version {} is left out: {}: {}", version,
                                           printable_path(folder / file_name),
                                           error ? error.message() : "there is no such file"));
    }
  }
  if (layout.error) {
    return *layout.error;
  }
  CUACTOR_TRY(read);
  if (model.versions.empty()) {
    return invalid("it has no version: expected a file such as {}",
                   printable_path(layout.origin / "1" / file_name));
  }

  const auto chosen = choose_versions(config.versions, model.versions);
  CUACTOR_TRY(chosen);
  for (const std::int64_t version : *chosen) {
    model.served.push_back({.name = layout.name,
                            .version = version,
                            .file = layout.versions.at(version) / file_name,
                            .settings = config.settings});
    model.revision += file_revision(model.served.back().file);
  }
  return {};
}

StoredModel read_stored_model(const ModelLayout& layout, const ModelSettings& defaults) {
  StoredModel model{.name = layout.name};
  if (const auto filled = fill_stored_model(layout, defaults, model); !filled) {
    model.error = within(fmt::format("model '{}'", model.name), filled.error());
  }
  model.revision = checksum(model.revision);
  return model;
}

/// A mistake in the settings shows in health and in the index as a damaged file does, since the
/// repository gets a version that fails to load.
Future<void> record_bad_settings(const Repository& repository, const StoredModel& model) {
  const auto fail = [error = *model.error](const auto&...) {
    return Futures::settled<Model>(error);
  };
  return repository.load({.name = model.name, .version = model.versions.back(), .load = fail})
      .then([error = *model.error](const Result<void>&) -> Result<void> { return error; });
}

Future<void> serve_stored_model(const Repository& repository, const StoredModel& model) {
  if (model.error) {
    const auto status = repository.status({model.name});
    const bool is_serving = status && status->state != ModelState::failed;
    return is_serving || model.versions.empty() ? Futures::settled<void>(*model.error)
                                                : record_bad_settings(repository, model);
  }
  return model.served.size() == 1 ? repository.swap(model.served.front())
                                  : repository.swap_all(model.served);
}

}  // namespace
}  // namespace cuactor::detail::serving

namespace cuactor {

Result<std::vector<StoredModel>> ModelFolders::scan() const {
  const auto layouts = detail::serving::find_layouts(paths);
  CUACTOR_TRY(layouts);
  std::vector<StoredModel> models;
  for (const auto& layout : *layouts) {
    models.push_back(detail::serving::read_stored_model(layout, defaults));
  }
  return models;
}

Result<StoredModel> ModelFolders::find(std::string_view name) const {
  // The name is only compared with those that are found. It never becomes part of a path.
  const auto layouts = detail::serving::find_layouts(paths);
  CUACTOR_TRY(layouts);
  const auto layout = std::ranges::find(*layouts, name, &detail::serving::ModelLayout::name);
  if (layout == layouts->end()) {
    return detail::failure(ErrorCode::not_found, "there is no model '{}' in the folders",
                           printable_name(name));
  }
  return detail::serving::read_stored_model(*layout, defaults);
}

Future<void> ModelFolders::load(const Repository& repository, std::string_view name) const {
  const Result<StoredModel> model = find(name);
  return model ? load(repository, *model) : detail::Futures::settled<void>(model.error());
}

Future<void> ModelFolders::load(const Repository& repository, const StoredModel& model) const {
  for (const std::string& warning : model.warnings) {
    if (warn) {
      warn(fmt::format("model '{}': {}", model.name, warning));
    }
  }
  return detail::serving::serve_stored_model(repository, model);
}

}  // namespace cuactor
