#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <cuactor/models/files/shared_bytes.hpp>
#include <cuactor/models/weights/stored_tensor.hpp>

namespace cuactor {

/// A tensor as a checkpoint lists it, whether or not cuactor can hold it.
struct CheckpointEntry {
  std::string name{};
  /// As the file spells it, such as "BF16" or "F8_E4M3".
  std::string stored_dtype{};
  /// Nothing if cuactor has no such dtype.
  std::optional<DType> dtype{};
  /// It may have more than `max_rank` axes.
  std::vector<std::int64_t> shape{};
  SharedBytes bytes{};
};

namespace detail {
/// What one safetensors file holds, or all of a model's.
struct CheckpointTable {
  std::string file{};
  /// Sorted by name.
  std::vector<CheckpointEntry> entries{};
  std::map<std::string, std::string> metadata{};

  [[nodiscard]] const CheckpointEntry* find(std::string_view name) const;
};
}  // namespace detail

/// A model's weights in the safetensors format, as one file or as shards with an index. It needs no
/// device, and is thread-safe and cheap to copy.
class Checkpoint {
 public:
  /// `path` is a safetensors file, an index that ends in ".json", or a folder with
  /// model.safetensors or else model.safetensors.index.json. This maps the files and checks each
  /// tensor's shape and offsets, but reads no tensor. An error names the file and the cause.
  static Result<Checkpoint> open(const std::filesystem::path& path);

  // Declared so that a move copies, and no handle is ever empty.
  Checkpoint(const Checkpoint&) = default;
  Checkpoint& operator=(const Checkpoint&) = default;

  /// The path of the one file, or of the index.
  [[nodiscard]] const std::string& file() const { return table_->file; }
  /// Every tensor, sorted by name.
  [[nodiscard]] const std::vector<CheckpointEntry>& entries() const { return table_->entries; }
  /// The files' `__metadata__`, and the strings and numbers in an index's `metadata`.
  [[nodiscard]] const std::map<std::string, std::string>& metadata() const {
    return table_->metadata;
  }

  /// Null if there is no tensor of that name.
  [[nodiscard]] const CheckpointEntry* find(std::string_view name) const {
    return table_->find(name);
  }
  /// Fails if there is none, and with `unsupported` if cuactor cannot hold its dtype or rank.
  [[nodiscard]] Result<StoredTensor> tensor(std::string_view name) const;
  /// The same, and fails if it has another shape.
  [[nodiscard]] Result<StoredTensor> tensor(std::string_view name, const Dims& shape) const;

 private:
  explicit Checkpoint(std::shared_ptr<const detail::CheckpointTable> table)
      : table_(std::move(table)) {}

  std::shared_ptr<const detail::CheckpointTable> table_;
};

}  // namespace cuactor
