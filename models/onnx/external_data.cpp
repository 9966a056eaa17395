#include <algorithm>
#include <charconv>
#include <string>

#include <cuactor/base/status.hpp>
#include <cuactor/models/files/untrusted.hpp>
#include <cuactor/models/onnx/external_data.hpp>

namespace cuactor::detail::onnx {
namespace {

/// Zero if it is left out.
Result<std::size_t> parse_byte_count(std::string_view text, const char* key) {
  std::size_t count = 0;
  const char* begin = text.data();
  const char* end = begin + text.size();
  if (!text.empty()) {
    const auto [stop, problem] = std::from_chars(begin, end, count);
    if (problem != std::errc() || stop != end) {
      return invalid("its {} is '{}', but must be a number of bytes", key, printable_name(text));
    }
  }
  return count;
}

}  // namespace

Result<SharedBytes> ExternalData::find(const ExternalPlace& place, std::size_t needed) {
  const Result<std::size_t> offset = parse_byte_count(place.offset, "offset");
  CUACTOR_TRY(offset);
  const Result<std::size_t> length = parse_byte_count(place.length, "length");
  CUACTOR_TRY(length);
  const Result<SharedBytes> file = open(place.location);
  CUACTOR_TRY(file);
  const std::size_t size = *length == 0 ? needed : *length;
  Result<SharedBytes> bytes = file->slice(*offset, size);
  if (!bytes) {
    return invalid("{}: is cut off: it has {} bytes, and the tensor needs {} at offset {}",
                   file->file(), file->size(), size, *offset);
  }
  return bytes;
}

Result<SharedBytes> ExternalData::open(std::string_view location) {
  if (location.empty()) {
    return invalid("its data is external, but has no location");
  }
  if (!folder_) {
    return invalid(
        "its data is in the file {}, so the model must be loaded by path, not from memory",
        printable_name(location));
  }
  const std::optional<std::filesystem::path> path = file_inside(*folder_, std::string(location));
  if (!path) {
    return invalid("its data is in {}, which is outside the model's folder or no plain file name",
                   printable_name(location));
  }
  if (const auto known = files_.find(*path); known != files_.end()) {
    return known->second;
  }
  if (files_.size() == most_files_) {
    return invalid("the model's data is in more than {} files, which is the limit", most_files_);
  }
  Result<SharedBytes> file = SharedBytes::map(*path);
  CUACTOR_TRY(file);
  // Weights can start like any other format by chance, but not with a pointer's long signature.
  const Result<std::string> start = read_text(*file, 0, std::min<std::size_t>(file->size(), 64));
  CUACTOR_TRY(start);
  if (recognize_file(*start).starts_with("a Git LFS pointer")) {
    return invalid("{}: {}", file->file(), describe_wrong_file(*start, "the model's weights"));
  }
  files_.emplace(*path, *file);
  return file;
}

}  // namespace cuactor::detail::onnx
