#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <set>
#include <string_view>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/file.hpp"
#include "common/hub.hpp"
#include "common/json.hpp"

namespace examples {
namespace {

namespace fs = std::filesystem;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

fs::path standard_cache() {
  struct Place {
    const char* variable;
    const char* below;
  };
  for (const auto [name, below] :
       {Place{"HF_HUB_CACHE", ""}, Place{"HUGGINGFACE_HUB_CACHE", ""}, Place{"HF_HOME", "/hub"},
        Place{"XDG_CACHE_HOME", "/huggingface/hub"}, Place{"HOME", "/.cache/huggingface/hub"}}) {
    if (const std::string value = variable(name); !value.empty()) {
      return (value.starts_with("~/") ? variable("HOME") + value.substr(1) : value) + below;
    }
  }
  return ".cache/huggingface/hub";
}

/// "name" or "owner/name". This also keeps the client from taking it for an option.
bool is_hub_name(std::string_view name) {
  const auto is_part = [](std::string_view part) {
    return !part.empty() && part.front() != '-' && part.front() != '.' &&
           std::ranges::all_of(part, [](unsigned char letter) {
             return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
           });
  };
  const std::size_t slash = name.find('/');
  return is_part(name.substr(0, slash)) &&
         (slash == std::string_view::npos || is_part(name.substr(slash + 1)));
}

/// The cache's folder for the model's main branch, which may be incomplete or absent.
fs::path snapshot_of(std::string name, const fs::path& cache) {
  if (const std::size_t slash = name.find('/'); slash != std::string::npos) {
    name.replace(slash, 1, "--");
  }
  const fs::path repository = cache / ("models--" + name);
  std::string commit;
  std::ifstream(repository / "refs" / "main") >> commit;
  return repository / "snapshots" / commit;
}

bool has_file(const fs::path& folder, const std::string& file) {
  std::error_code ignored;
  return fs::is_regular_file(folder / file, ignored);
}

/// The files that hold the weights, as far as the folder tells.
std::vector<std::string> weight_files(const fs::path& folder) {
  if (has_file(folder, weights_file) || !has_file(folder, index_file)) {
    return {weights_file};
  }
  const Json places = Json::read(folder / index_file).at("weight_map");
  std::set<std::string> shards;
  for (const std::string& tensor : places.keys()) {
    const Json shard = places.at(tensor);
    // The client must not take it for an option or a pattern.
    if (!is_hub_name(shard.text())) {
      shard.reject("the name of a file in the model's folder");
    }
    shards.insert(shard.text());
  }
  return {shards.begin(), shards.end()};
}

std::optional<std::string> first_missing(const fs::path& folder,
                                         const std::vector<std::string>& files) {
  const auto missing =
      std::ranges::find_if(files, [&](const std::string& file) { return !has_file(folder, file); });
  return missing == files.end() ? std::nullopt : std::optional(*missing);
}

/// Runs a program without a shell and gives its wait status, or nothing if it does not exist. Its
/// progress and errors go to our standard error, and its standard output nowhere.
std::optional<int> run(std::vector<std::string> words) {
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error == ENOENT) {
    return std::nullopt;
  }
  int status = 0;
  while (error == 0 && waitpid(child, &status, 0) < 0) {
    error = errno == EINTR ? 0 : errno;
  }
  if (error != 0) {
    throw InputError(
        words[0], "cannot run the Hugging Face client: " + std::generic_category().message(error));
  }
  return status;
}

/// Given several files, the client skips those that the model does not have.
void download(const std::string& name, const std::vector<std::string>& files, const Hub& hub) {
  for (const std::string& client : hub.clients) {
    std::vector<std::string> words{client, "download", name, "--cache-dir", hub.cache.string()};
    words.insert(words.end(), files.begin(), files.end());
    const std::optional<int> status = run(std::move(words));
    if (!status) {
      continue;
    }
    if (*status == 0) {
      return;
    }
    const std::string ending = WIFEXITED(*status)
                                   ? fmt::format("exited with status {}", WEXITSTATUS(*status))
                                   : fmt::format("was ended by signal {}", WTERMSIG(*status));
    throw InputError(name,
                     fmt::format("is not a folder, and its download from the Hugging Face hub "
                                 "failed (`{} download` {}). Check the name and the network",
                                 client, ending));
  }
  throw InputError(name, fmt::format("is not a folder and not in {}, and downloading it needs the "
                                     "Hugging Face client `hf`, which is not on PATH. Run `./dev "
                                     "demo` or `pip install huggingface_hub`",
                                     hub.cache.string()));
}

}  // namespace

Hub Hub::from_environment() {
  return {.cache = standard_cache(), .clients = {"hf", EXAMPLES_BUILD_CLIENT}};
}

ModelFile if_present(const char* file) {
  ModelFile optional(file);
  optional.required = false;
  return optional;
}

fs::path find_model(const std::string& model, const std::vector<ModelFile>& files, const Hub& hub) {
  std::vector<std::string> required;
  std::vector<std::string> wanted;
  for (const ModelFile& file : files) {
    wanted.push_back(file.name);
    if (file.required) {
      required.push_back(file.name);
    }
  }

  std::error_code error;
  const fs::file_status status = fs::status(model, error);
  if (is_directory(status)) {
    return model;
  }
  if (exists(status)) {
    throw InputError(model, fmt::format("is a file, but a model is a folder with {} and {}",
                                        fmt::join(required, ", "), weights_file));
  }
  if (!is_hub_name(model)) {
    throw InputError(model, fmt::format("is neither a folder ({}) nor a hub name, as in owner/name",
                                        error.message()));
  }

  const auto folder = [&] { return snapshot_of(model, hub.cache); };
  const auto missing = [&] {
    const std::optional<std::string> file = first_missing(folder(), required);
    return file ? file : first_missing(folder(), weight_files(folder()));
  };
  if (missing()) {
    wanted.insert(wanted.end(), {weights_file, index_file});
    download(model, wanted, hub);
    // Only the index tells what the shards are called.
    if (missing() && !first_missing(folder(), required) && has_file(folder(), index_file)) {
      const std::vector<std::string> shards = weight_files(folder());
      wanted.insert(wanted.end(), shards.begin(), shards.end());
      download(model, wanted, hub);
    }
  }
  if (const std::optional<std::string> file = missing()) {
    throw InputError(
        model,
        fmt::format("the download from the Hugging Face hub gave no {}{}", *file,
                    *file == weights_file ? " and no shards. Only safetensors are read" : ""));
  }
  return folder();
}

}  // namespace examples
