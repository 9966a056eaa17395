#include <map>
#include <string>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/models/files/json.hpp>
#include <cuactor/models/files/untrusted.hpp>
#include <cuactor/models/weights/safetensors.hpp>
#include <cuactor/models/weights/shard_index.hpp>

namespace cuactor::detail {
namespace {

/// The shards of one index, each read once.
class Shards {
 public:
  explicit Shards(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// `place` is a member of the `weight_map`.
  Result<CheckpointEntry> entry_at(const JsonValue& place) {
    const std::optional<std::filesystem::path> path =
        place.kind == JsonValue::Kind::string ? file_inside(folder_, place.text) : std::nullopt;
    if (!path) {
      return place.rejected("weight_map." + printable_name(place.key),
                            "the name of a file inside the index's folder");
    }
    auto shard = tables_.find(path->native());
    if (shard == tables_.end()) {
      Result<CheckpointTable> table = read_safetensors(*path);
      if (!table) {
        return within("a shard cannot be read", table.error());
      }
      shard = tables_.emplace(path->native(), std::move(*table)).first;
    }
    const CheckpointEntry* entry = shard->second.find(place.key);
    if (entry == nullptr) {
      return invalid("says that {} is in {}, which has no such tensor", printable_name(place.key),
                     place.text);
    }
    return *entry;
  }

  void add_metadata(std::map<std::string, std::string>& metadata) {
    for (auto& [path, table] : tables_) {
      metadata.merge(table.metadata);
    }
  }

 private:
  std::filesystem::path folder_;
  std::map<std::string, CheckpointTable> tables_;
};

/// An error is to follow the name of the index.
Result<CheckpointTable> follow_index(std::string_view text, const std::filesystem::path& index) {
  const Result<JsonValue> document = parse_json_object(text);
  CUACTOR_TRY(document);
  const JsonValue* places = document->find("weight_map");
  if (places == nullptr) {
    return invalid("is not an index of shards: weight_map is missing");
  }
  if (places->kind != JsonValue::Kind::object) {
    return places->rejected("weight_map", "an object");
  }
  CheckpointTable table{.file = index.native()};
  Shards shards(index.parent_path());
  for (const JsonValue& place : places->items) {
    Result<CheckpointEntry> entry = shards.entry_at(place);
    CUACTOR_TRY(entry);
    table.entries.push_back(std::move(*entry));
  }
  CUACTOR_TRY(sort_by_name(table.entries));

  if (const JsonValue* metadata = document->find("metadata");
      metadata != nullptr && metadata->kind == JsonValue::Kind::object) {
    for (const JsonValue& field : metadata->items) {
      if (field.kind == JsonValue::Kind::string || field.kind == JsonValue::Kind::number) {
        table.metadata[field.key] = field.text;
      }
    }
  }
  shards.add_metadata(table.metadata);
  return table;
}

}  // namespace

Result<CheckpointTable> read_shards(const std::filesystem::path& index) {
  const Result<SharedBytes> file = SharedBytes::map(index);
  CUACTOR_TRY(file);
  if (file->size() > most_json_bytes) {
    return invalid("{}: is too large for an index: {} bytes, and the limit is {}", file->file(),
                   file->size(), most_json_bytes);
  }
  const Result<std::string> text = read_text(*file, 0, file->size());
  CUACTOR_TRY(text);
  Result<CheckpointTable> table = follow_index(*text, index);
  return table ? std::move(table) : within(file->file(), table.error());
}

}  // namespace cuactor::detail
