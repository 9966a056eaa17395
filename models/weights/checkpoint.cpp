#include <algorithm>
#include <span>
#include <system_error>

#include <cuactor/base/status.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/weights/checkpoint.hpp>
#include <cuactor/models/weights/safetensors.hpp>
#include <cuactor/models/weights/shard_index.hpp>

namespace cuactor {
namespace detail {
namespace {

namespace fs = std::filesystem;

constexpr const char* single_weights_file = "model.safetensors";
constexpr const char* shard_index_file = "model.safetensors.index.json";

/// A sentence about the weights that a folder has in place of those two, if any.
std::string advice_on_folder(const fs::path& folder) {
  std::string advice;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error)) {
    const std::string name = printable_name(file->path().filename().native());
    if (name.ends_with(".safetensors.index.json") || name.ends_with(".safetensors")) {
      return fmt::format(". To read another file, such as {}, give its own path", name);
    }
    if (name.starts_with("pytorch_model") && name.ends_with(".bin")) {
      advice = fmt::format(
          ". The folder has {}, a pickle, which is not read since it can run code. Save the model "
          "as safetensors, as save_pretrained of transformers does",
          name);
    } else if (advice.empty() && name.ends_with(".gguf")) {
      advice = fmt::format(". The folder has {}, but GGUF is not read", name);
    }
  }
  return advice;
}

/// The file that `path` stands for.
Result<fs::path> checkpoint_file(const fs::path& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) {
    return path;
  }
  for (const char* name : {single_weights_file, shard_index_file}) {
    // A link that leads nowhere counts too, and so does a file that we may not look at.
    if (fs::symlink_status(path / name, error).type() != fs::file_type::not_found) {
      return path / name;
    }
  }
  return invalid("{}: No such file, and no {} beside it{}", (path / single_weights_file).native(),
                 shard_index_file, advice_on_folder(path));
}

}  // namespace

const CheckpointEntry* CheckpointTable::find(std::string_view name) const {
  const auto entry = std::ranges::lower_bound(entries, name, std::less{}, &CheckpointEntry::name);
  return entry != entries.end() && entry->name == name ? &*entry : nullptr;
}

}  // namespace detail

Result<Checkpoint> Checkpoint::open(const std::filesystem::path& path) {
  return detail::guarded([&]() -> Result<Checkpoint> {
    if (path.empty()) {
      return detail::invalid("Checkpoint::open: the path is empty");
    }
    const Result<std::filesystem::path> file = detail::checkpoint_file(path);
    CUACTOR_TRY(file);
    Result<detail::CheckpointTable> table = file->native().ends_with(".json")
                                                ? detail::read_shards(*file)
                                                : detail::read_safetensors(*file);
    CUACTOR_TRY(table);
    return Checkpoint(std::make_shared<const detail::CheckpointTable>(std::move(*table)));
  });
}

Result<StoredTensor> Checkpoint::tensor(std::string_view name) const {
  const CheckpointEntry* entry = find(name);
  if (entry == nullptr) {
    return detail::invalid("{}: has no tensor {}", file(), printable_name(name));
  }
  if (!entry->dtype) {
    return detail::failure(ErrorCode::unsupported, "{}: {} is {}, and cuactor has no such dtype",
                           entry->bytes.file(), printable_name(name),
                           printable_name(entry->stored_dtype));
  }
  if (entry->shape.size() > max_rank) {
    return detail::failure(ErrorCode::unsupported, "{}: {} has {} axes, but the most is {}",
                           entry->bytes.file(), printable_name(name), entry->shape.size(),
                           max_rank);
  }
  return StoredTensor{entry->name, *entry->dtype, Dims(std::span(entry->shape)), entry->bytes};
}

Result<StoredTensor> Checkpoint::tensor(std::string_view name, const Dims& shape) const {
  Result<StoredTensor> stored = tensor(name);
  if (stored && stored->shape != shape) {
    return detail::invalid("{}: {} has shape {}, but the model needs {}", stored->bytes.file(),
                           printable_name(name), stored->shape, shape);
  }
  return stored;
}

}  // namespace cuactor
