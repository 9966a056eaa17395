#include <algorithm>
#include <charconv>
#include <iterator>
#include <string_view>
#include <system_error>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/serving/config/layout.hpp>

// A model's file keeps the path that it was found by. With links resolved, one in the Hugging Face
// cache would lose its name and its external data.

namespace cuactor::detail::serving {
namespace {

namespace fs = std::filesystem;

constexpr const char* own_settings_name = "cuactor.toml";
constexpr const char* triton_config_name = "config.pbtxt";

bool leads_to_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

/// A link to nothing counts too, so that it is reported and not passed over.
std::optional<fs::path> path_if_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored)) ? std::optional(path) : std::nullopt;
}

/// Sorted, and without the hidden ones, such as `.git` and the `..data` of a Kubernetes volume.
Result<std::vector<fs::path>> visible_entries(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (!entry->path().filename().string().starts_with('.')) {
      entries.push_back(entry->path());
    }
  }
  if (error) {
    return invalid("{} cannot be read: {}", printable_path(folder), error.message());
  }
  std::ranges::sort(entries);
  return entries;
}

bool has_numeric_name(const fs::path& path) {
  const std::string name = path.filename().string();
  return !name.empty() && name.find_first_not_of("0123456789") == std::string::npos;
}

std::optional<std::int64_t> version_of_folder(const fs::path& folder) {
  const std::string name = folder.filename().string();
  std::int64_t version = 0;
  std::from_chars(name.data(), name.data() + name.size(), version);
  return has_numeric_name(folder) && version > 0 ? std::optional(version) : std::nullopt;
}

bool is_onnx_file(const fs::path& path) {
  return path.extension() == ".onnx" && !leads_to_folder(path);
}

bool holds_onnx_file(const fs::path& folder) {
  const auto entries = visible_entries(folder);
  return entries && std::ranges::any_of(*entries, is_onnx_file);
}

/// The name of the model in this folder. The folder that exports call "onnx" says nothing, nor does
/// the hash in the Hugging Face cache's `models--OWNER--NAME/snapshots/HASH`.
std::string name_from_folder(const fs::path& given) {
  std::error_code ignored;
  fs::path folder = given.has_filename() ? given : given.parent_path();
  if (folder.filename() == "." || folder.filename() == "..") {
    folder = fs::canonical(folder, ignored);
  }
  if (folder.filename() == "onnx") {
    folder = fs::absolute(folder, ignored).lexically_normal().parent_path();
  }
  const std::string cached = folder.parent_path().parent_path().filename().string();
  if (folder.parent_path().filename() == "snapshots" && cached.starts_with("models--")) {
    return cached.substr(cached.rfind("--") + 2);
  }
  return folder.has_filename() ? folder.filename().string() : "model";
}

/// Settings under a wrong name or in a wrong folder would otherwise be ignored in silence.
void warn_if_unread(ModelLayout& model, const fs::path& file) {
  const bool looks_like_settings = file.extension() == ".toml" || file.extension() == ".pbtxt";
  if (looks_like_settings && file != model.settings_file && file != model.triton_config &&
      path_if_present(file)) {
    model.warnings.push_back(fmt::format(
        "{} is not read: settings go in NAME/{}, NAME/{}, or FILE.toml beside a lone FILE.onnx",
        printable_path(file), own_settings_name, triton_config_name));
  }
}

void find_settings_in(const fs::path& folder, ModelLayout& model) {
  if (!model.settings_file) {
    model.settings_file = path_if_present(folder / own_settings_name);
  }
  model.triton_config = path_if_present(folder / triton_config_name);
}

ModelLayout layout_of_file(const fs::path& file) {
  const fs::path folder = file.parent_path();
  ModelLayout model{.name = file.stem().string(),
                    .origin = file,
                    .file_name = file.filename(),
                    .settings_file = path_if_present(fs::path(file).replace_extension(".toml"))};
  std::int64_t version = 1;
  if (file.filename() == usual_model_file) {
    // Most files have this name, so the folders in the path tell them apart.
    fs::path owner = folder;
    if (const auto number = version_of_folder(folder)) {
      version = *number;
      owner = folder.parent_path();
    }
    if (!owner.empty() && owner != ".") {
      model.name = name_from_folder(owner);
    }
    find_settings_in(owner.filename() == "onnx" ? owner.parent_path() : owner, model);
  }
  model.versions.emplace(version, folder);
  warn_if_unread(model, folder / own_settings_name);
  warn_if_unread(model, folder / triton_config_name);
  return model;
}

void add_version_folder(const fs::path& folder, ModelLayout& model) {
  const auto version = version_of_folder(folder);
  if (!version) {
    model.warnings.push_back(
        fmt::format("{} is left out: versions run from 1 to 2^63 - 1", printable_path(folder)));
  } else if (const auto [first, is_new] = model.versions.emplace(*version, folder); !is_new) {
    model.error = invalid("{} and {} are both version {}", printable_path(first->second),
                          printable_path(folder), *version);
  }
}

/// Nothing if the folder shows no sign of being a model's.
std::optional<ModelLayout> layout_of_folder(const fs::path& folder, std::string name) {
  ModelLayout model{.name = std::move(name), .origin = folder};
  const auto entries = visible_entries(folder);
  if (!entries) {
    model.error = entries.error();
    return model.name == "lost+found" ? std::nullopt : std::optional(model);
  }
  find_settings_in(folder, model);
  for (const fs::path& entry : *entries) {
    if (has_numeric_name(entry) && leads_to_folder(entry)) {
      add_version_folder(entry, model);
    }
    warn_if_unread(model, entry);
  }
  // An export has no versions.
  for (const fs::path& place : {folder, folder / "onnx"}) {
    if (model.versions.empty() && path_if_present(place / usual_model_file)) {
      model.versions.emplace(1, place);
    }
  }
  for (const auto& [version, place] : model.versions) {
    for (const char* file : {own_settings_name, triton_config_name, "model.toml"}) {
      if (place != folder) {
        warn_if_unread(model, place / file);
      }
    }
  }
  const bool has_sign = !model.versions.empty() || model.settings_file || model.triton_config ||
                        path_if_present(folder / "0" / usual_model_file);
  return has_sign ? std::optional(model) : std::nullopt;
}

Result<std::vector<ModelLayout>> layouts_at(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) {
    return invalid("'{}' cannot be read: {}", printable_path(path), error.message());
  }
  if (fs::is_regular_file(status)) {
    return std::vector{layout_of_file(path)};
  }
  if (!fs::is_directory(status)) {
    return invalid("{} is neither an ONNX file nor a folder", printable_path(path));
  }
  const auto entries = visible_entries(path);
  CUACTOR_TRY(entries);

  // The folder is the first of these that fits: a model with versions, a folder of models, a model
  // without versions, or a folder of ONNX files.
  const auto is_version = [](const fs::path& entry) {
    return has_numeric_name(entry) && holds_onnx_file(entry);
  };
  std::vector<ModelLayout> models;
  if (std::ranges::none_of(*entries, is_version)) {
    for (const fs::path& entry : *entries) {
      if (leads_to_folder(entry) && !(entry.filename() == "onnx" && holds_onnx_file(entry))) {
        if (auto model = layout_of_folder(entry, entry.filename().string())) {
          models.push_back(std::move(*model));
        }
      }
    }
  }
  if (!models.empty()) {
    return models;
  }
  if (version_of_folder(path.has_filename() ? path : path.parent_path()) &&
      path_if_present(path / usual_model_file)) {
    return std::vector{layout_of_file(path / usual_model_file)};
  }
  if (auto own = layout_of_folder(path, name_from_folder(path)); own && !own->versions.empty()) {
    return std::vector{std::move(*own)};
  }
  for (const fs::path& entry : *entries) {
    if (is_onnx_file(entry)) {
      models.push_back(layout_of_file(entry));
    }
  }
  return models;
}

}  // namespace

std::string printable_path(const std::filesystem::path& path) {
  std::filesystem::path shown;
  for (const std::filesystem::path& part : path) {
    shown /= printable_name(part.string());
  }
  return shown.string();
}

Result<std::vector<ModelLayout>> find_layouts(const std::vector<std::filesystem::path>& paths) {
  std::vector<ModelLayout> models;
  for (const std::filesystem::path& path : paths) {
    auto found = layouts_at(path);
    CUACTOR_TRY(found);
    std::ranges::move(*found, std::back_inserter(models));
  }
  for (ModelLayout& model : models) {
    if (std::string shown = printable_name(model.name); shown != model.name) {
      model.name = std::move(shown);
      model.error = invalid("a name must be UTF-8, and short, with no control characters");
    }
  }
  std::ranges::sort(models, {}, &ModelLayout::name);
  if (const auto twin = std::ranges::adjacent_find(models, {}, &ModelLayout::name);
      twin != models.end()) {
    return invalid("two models have the name '{}': {} and {}", twin->name,
                   printable_path(twin->origin), printable_path(std::next(twin)->origin));
  }
  return models;
}

}  // namespace cuactor::detail::serving
