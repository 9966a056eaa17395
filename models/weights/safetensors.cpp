#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <tuple>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/models/files/json.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/files/untrusted.hpp>
#include <cuactor/models/weights/safetensors.hpp>

namespace cuactor::detail {
namespace {

constexpr std::uint64_t header_length_bytes = 8;
/// For sizes and offsets, so that no sum of a few overflows.
constexpr std::uint64_t largest_header_figure = std::uint64_t{1} << 52U;
/// NumPy's and PyTorch's limit.
constexpr std::size_t most_stored_axes = 64;

struct FormatDType {
  std::string_view name;
  std::uint64_t bytes;
  std::optional<DType> dtype{};
};

/// Null for a dtype of less than a byte, or one that is newer than this list. The size of such a
/// tensor is not checked.
const FormatDType* find_format_dtype(std::string_view name) {
  static constexpr std::array<FormatDType, 17> known{{
      {"F64", 8, DType::f64},
      {"F32", 4, DType::f32},
      {"F16", 2, DType::f16},
      {"BF16", 2, DType::bf16},
      {"I64", 8, DType::i64},
      {"I32", 4, DType::i32},
      {"I8", 1, DType::i8},
      {"U32", 4, DType::u32},
      {"U8", 1, DType::u8},
      {"BOOL", 1, DType::boolean},
      {"C64", 8},
      {"F8_E4M3", 1},
      {"F8_E5M2", 1},
      {"F8_E8M0", 1},
      {"I16", 2},
      {"U64", 8},
      {"U16", 2},
  }};
  const auto* found = std::ranges::find(known, name, &FormatDType::name);
  return found == known.end() ? nullptr : found;
}

/// Where a tensor lies, counted from the end of the header.
struct DataRange {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  /// Its index among the entries.
  std::size_t entry = 0;
};

// The errors of the next three are to follow the tensor's name and a dot.

Result<std::vector<std::int64_t>> read_figures(const JsonValue& tensor, const char* field) {
  const JsonValue* array = tensor.find(field);
  if (array == nullptr) {
    return invalid("{} is missing", field);
  }
  if (array->kind != JsonValue::Kind::array || array->items.size() > most_stored_axes) {
    return array->rejected(field, fmt::format("an array of at most {} numbers", most_stored_axes));
  }
  std::vector<std::int64_t> figures;
  for (const JsonValue& item : array->items) {
    const std::optional<std::uint64_t> figure = item.integer(largest_header_figure);
    if (!figure) {
      return item.rejected(fmt::format("{}[{}]", field, figures.size()),
                           fmt::format("an integer from 0 to {}", largest_header_figure));
    }
    figures.push_back(static_cast<std::int64_t>(*figure));
  }
  return figures;
}

Result<void> check_stored_size(const CheckpointEntry& entry, std::uint64_t element_bytes,
                               const DataRange& range) {
  std::uint64_t bytes = element_bytes;
  for (std::size_t axis = 0; axis < entry.shape.size(); ++axis) {
    const auto size = static_cast<std::uint64_t>(entry.shape[axis]);
    if (size != 0 && bytes > largest_header_figure / size) {
      return invalid("shape[{}] is {}, but must be smaller: the tensor's size overflows", axis,
                     size);
    }
    bytes *= size;
  }
  if (range.end != range.begin + bytes) {
    std::string sizes;
    for (const std::int64_t size : entry.shape) {
      sizes += fmt::format("{}{}", sizes.empty() ? "" : ", ", size);
    }
    return invalid("data_offsets[1] is {}, but must be {} for {} of shape [{}]", range.end,
                   range.begin + bytes, entry.stored_dtype, sizes);
  }
  return {};
}

/// Fills in all of `entry` but its name and bytes.
Result<DataRange> read_entry(const JsonValue& tensor, CheckpointEntry& entry) {
  const JsonValue* dtype = tensor.find("dtype");
  if (dtype == nullptr || dtype->kind != JsonValue::Kind::string) {
    return dtype == nullptr ? invalid("dtype is missing") : dtype->rejected("dtype", "a string");
  }
  entry.stored_dtype = dtype->text;
  Result<std::vector<std::int64_t>> shape = read_figures(tensor, "shape");
  CUACTOR_TRY(shape);
  entry.shape = std::move(*shape);
  const Result<std::vector<std::int64_t>> offsets = read_figures(tensor, "data_offsets");
  CUACTOR_TRY(offsets);
  if (offsets->size() != 2) {
    return tensor.find("data_offsets")->rejected("data_offsets", "a begin and an end");
  }
  const DataRange range{static_cast<std::uint64_t>(offsets->front()),
                        static_cast<std::uint64_t>(offsets->back())};
  if (const FormatDType* known = find_format_dtype(entry.stored_dtype)) {
    entry.dtype = known->dtype;
    CUACTOR_TRY(check_stored_size(entry, known->bytes, range));
  } else if (range.end < range.begin) {
    return invalid("data_offsets[1] is {}, but must be at least {}", range.end, range.begin);
  }
  return range;
}

Result<void> read_file_metadata(const JsonValue& metadata, CheckpointTable& table) {
  if (metadata.kind != JsonValue::Kind::object && metadata.kind != JsonValue::Kind::null) {
    return metadata.rejected(metadata.key, "an object");
  }
  for (const JsonValue& field : metadata.items) {
    if (field.kind != JsonValue::Kind::string) {
      return field.rejected(metadata.key + '.' + printable_name(field.key), "a string");
    }
    table.metadata[field.key] = field.text;
  }
  return {};
}

/// Fills in the table, but for the entries' bytes.
Result<std::vector<DataRange>> read_header(std::string_view text, CheckpointTable& table) {
  const Result<JsonValue> header = parse_json_object(text);
  CUACTOR_TRY(header);
  std::vector<DataRange> ranges;
  for (const JsonValue& member : header->items) {
    if (member.key == "__metadata__") {
      CUACTOR_TRY(read_file_metadata(member, table));
      continue;
    }
    if (member.kind != JsonValue::Kind::object) {
      return member.rejected(printable_name(member.key), "an object");
    }
    CheckpointEntry entry{.name = member.key};
    const Result<DataRange> range = read_entry(member, entry);
    if (!range) {
      return invalid("{}.{}", printable_name(member.key), range.error().message);
    }
    ranges.push_back({range->begin, range->end, table.entries.size()});
    table.entries.push_back(std::move(entry));
  }
  return ranges;
}

Result<std::string> header_text(const SharedBytes& file) {
  const Result<std::string> start = read_text(file, 0, std::min<std::size_t>(file.size(), 64));
  CUACTOR_TRY(start);
  const bool is_short = start->size() <= header_length_bytes;
  if (is_short && !start->empty()) {
    return invalid("{}: is cut off after {} bytes", file.file(), start->size());
  }
  if (is_short || (*start)[header_length_bytes] != '{') {
    return invalid("{}: {}", file.file(), describe_wrong_file(*start, "a safetensors file"));
  }
  std::uint64_t length = 0;
  std::memcpy(&length, start->data(), header_length_bytes);
  if (length > most_json_bytes) {
    return invalid("{}: {}: its header would have {} bytes, and the limit is {}", file.file(),
                   describe_wrong_file(*start, "a safetensors file"), length, most_json_bytes);
  }
  if (length > file.size() - header_length_bytes) {
    return invalid("{}: is cut off: it has {} bytes, and its header needs {}", file.file(),
                   file.size(), header_length_bytes + length);
  }
  return read_text(file, header_length_bytes, length);
}

/// The format has the tensors cover the data exactly, so that no other content can hide there.
Result<void> check_coverage(std::vector<DataRange>& ranges, const CheckpointTable& table,
                            std::uint64_t data_start, std::uint64_t file_size) {
  std::ranges::sort(ranges, [](const DataRange& left, const DataRange& right) {
    return std::tie(left.begin, left.end) < std::tie(right.begin, right.end);
  });
  std::uint64_t end = 0;
  for (const DataRange& range : ranges) {
    if (range.begin != end) {
      return invalid("is damaged: {} {}", printable_name(table.entries[range.entry].name),
                     range.begin < end ? "overlaps another tensor" : "follows a gap in the data");
    }
    end = range.end;
  }
  if (data_start + end != file_size) {
    return invalid("is {}: it has {} bytes, and its tensors need {}",
                   data_start + end > file_size ? "cut off" : "damaged", file_size,
                   data_start + end);
  }
  return {};
}

}  // namespace

Result<CheckpointTable> read_safetensors(const std::filesystem::path& path) {
  const Result<SharedBytes> file = SharedBytes::map(path);
  CUACTOR_TRY(file);
  const Result<std::string> text = header_text(*file);
  CUACTOR_TRY(text);
  CheckpointTable table{.file = file->file()};
  Result<std::vector<DataRange>> ranges = read_header(*text, table);
  if (!ranges) {
    return within(table.file + " (header)", ranges.error());
  }
  const std::uint64_t data_start = header_length_bytes + text->size();
  if (const Result<void> covered = check_coverage(*ranges, table, data_start, file->size());
      !covered) {
    return within(table.file, covered.error());
  }
  for (const DataRange& range : *ranges) {
    table.entries[range.entry].bytes =
        file->slice(data_start + range.begin, range.end - range.begin).value();
  }
  if (const Result<void> sorted = sort_by_name(table.entries); !sorted) {
    return within(table.file, sorted.error());
  }
  return table;
}

Result<void> sort_by_name(std::vector<CheckpointEntry>& entries) {
  // Pointers are sorted, since entries are slow to move.
  std::vector<CheckpointEntry*> order(entries.size());
  std::iota(order.begin(), order.end(), entries.data());
  std::ranges::sort(order, std::less{}, &CheckpointEntry::name);
  std::vector<CheckpointEntry> sorted;
  sorted.reserve(entries.size());
  for (CheckpointEntry* entry : order) {
    if (!sorted.empty() && sorted.back().name == entry->name) {
      return invalid("lists the tensor {} twice", printable_name(entry->name));
    }
    sorted.push_back(std::move(*entry));
  }
  entries = std::move(sorted);
  return {};
}

}  // namespace cuactor::detail
