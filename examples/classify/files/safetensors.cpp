#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <string_view>
#include <tuple>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cuactor/cuactor.hpp>

#include "files/input.hpp"
#include "files/safetensors.hpp"

namespace classify {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::uint64_t length_bytes = 8;
/// The format's own limit.
constexpr std::uint64_t max_header_bytes = 100'000'000;
constexpr std::int64_t max_header_figure = std::int64_t{1} << 52U;

std::uint64_t element_bytes(const Json& dtype) {
  static constexpr std::array<std::pair<std::string_view, std::uint64_t>, 15> sizes{{
      {"F64", 8},
      {"F32", 4},
      {"F16", 2},
      {"BF16", 2},
      {"F8_E4M3", 1},
      {"F8_E5M2", 1},
      {"I64", 8},
      {"I32", 4},
      {"I16", 2},
      {"I8", 1},
      {"U64", 8},
      {"U32", 4},
      {"U16", 2},
      {"U8", 1},
      {"BOOL", 1},
  }};
  const std::string text = dtype.text();
  for (const auto& [name, size] : sizes) {
    if (name == text) {
      return size;
    }
  }
  dtype.reject("a dtype such as F32, F16 or BF16");
}

Safetensors::Entry parse_entry(const Json& tensor, std::uint64_t data_start) {
  Safetensors::Entry entry{.dtype = tensor.at("dtype").text(),
                           .bytes = element_bytes(tensor.at("dtype"))};
  for (const Json& axis : tensor.at("shape").elements()) {
    entry.shape.push_back(axis.integer(0, max_header_figure));
    const auto size = static_cast<std::uint64_t>(entry.shape.back());
    if (size != 0 && entry.bytes > static_cast<std::uint64_t>(max_header_figure) / size) {
      axis.reject("smaller: the tensor's size overflows");
    }
    entry.bytes *= size;
  }
  const std::vector<Json> offsets = tensor.at("data_offsets").elements();
  if (offsets.size() != 2) {
    tensor.at("data_offsets").reject("a begin and an end");
  }
  const auto begin = static_cast<std::uint64_t>(offsets[0].integer(0, max_header_figure));
  const auto end = static_cast<std::uint64_t>(offsets[1].integer(0, max_header_figure));
  if (end != begin + entry.bytes) {
    offsets[1].reject(
        fmt::format("{} for {} of shape {}", begin + entry.bytes, entry.dtype, entry.shape));
  }
  entry.offset = data_start + begin;
  return entry;
}

template <class Stored>
std::vector<float> widened(const std::string& bytes) {
  std::vector<float> values(bytes.size() / sizeof(Stored));
  for (std::size_t index = 0; index < values.size(); ++index) {
    std::array<char, sizeof(Stored)> element{};
    std::memcpy(element.data(), &bytes[index * sizeof(Stored)], sizeof(Stored));
    values[index] = std::bit_cast<Stored>(element);
  }
  return values;
}

}  // namespace

Safetensors::Safetensors(const std::filesystem::path& path) : file_(path) {
  const std::string text = read_header();
  const std::uint64_t data_start = length_bytes + text.size();
  const Json header = Json::parse(text, name() + " (header)");
  for (const std::string& key : header.keys()) {
    if (key != "__metadata__") {
      entries_[key] = parse_entry(header.at(key), data_start);
    } else if (const auto metadata = header.find(key)) {
      for (const std::string& field : metadata->keys()) {
        metadata_[field] = metadata->at(field).text();
      }
    }
  }
  check_offsets(data_start);
}

std::string Safetensors::read_header() {
  const std::string start = file_.read(0, std::min<std::uint64_t>(file_.size(), 64));
  if (start.size() <= length_bytes) {
    throw InputError(name(), fmt::format("is cut off after {} bytes", start.size()));
  }
  std::uint64_t length = 0;
  std::memcpy(&length, start.data(), length_bytes);
  if (start[length_bytes] != '{' || length > max_header_bytes) {
    throw InputError(name(), wrong_kind(start, "a safetensors file"));
  }
  if (length > file_.size() - length_bytes) {
    throw InputError(name(), fmt::format("is cut off: it has {} bytes, and its header needs {}",
                                         file_.size(), length_bytes + length));
  }
  return file_.read(length_bytes, length);
}

/// The format has the tensors cover the data exactly.
void Safetensors::check_offsets(std::uint64_t data_start) const {
  std::vector<std::tuple<std::uint64_t, std::uint64_t, std::string_view>> spans;
  spans.reserve(entries_.size());
  for (const auto& [tensor, entry] : entries_) {
    spans.emplace_back(entry.offset, entry.bytes, tensor);
  }
  std::ranges::sort(spans);
  std::uint64_t end = data_start;
  for (const auto& [offset, bytes, tensor] : spans) {
    if (offset != end) {
      throw InputError(name(), fmt::format("is damaged: {} {}", tensor,
                                           offset < end ? "overlaps another tensor"
                                                        : "follows a gap in the data"));
    }
    end += bytes;
  }
  if (end != file_.size()) {
    throw InputError(name(),
                     fmt::format("is {}: it has {} bytes, and its tensors need {}",
                                 end > file_.size() ? "cut off" : "damaged", file_.size(), end));
  }
}

const Safetensors::Entry& Safetensors::entry(const std::string& tensor) const {
  const auto found = entries_.find(tensor);
  if (found == entries_.end()) {
    throw InputError(name(), fmt::format("has no tensor {}", tensor));
  }
  return found->second;
}

std::string Safetensors::bytes(const std::string& tensor) {
  const Entry& found = entry(tensor);
  return file_.read(found.offset, found.bytes);
}

std::vector<float> Safetensors::floats(const std::string& tensor, const Shape& shape) {
  const Entry& found = entry(tensor);
  if (found.shape != shape) {
    throw InputError(
        name(), fmt::format("{} has shape {}, but the model needs {}", tensor, found.shape, shape));
  }
  std::vector<float> values;
  if (found.dtype == "F32") {
    values = widened<float>(bytes(tensor));
  } else if (found.dtype == "F16") {
    values = widened<cuactor::Half>(bytes(tensor));
  } else if (found.dtype == "BF16") {
    values = widened<cuactor::BFloat16>(bytes(tensor));
  } else {
    throw InputError(name(),
                     fmt::format("{} is {}, but must be F32, F16 or BF16", tensor, found.dtype));
  }
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
    throw InputError(name(), fmt::format("{} holds NaN or infinity", tensor));
  }
  return values;
}

}  // namespace classify
