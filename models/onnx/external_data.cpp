#include <algorithm>
#include <charconv>
#include <string>
#include <system_error>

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

/// Without links. Empty if it does not exist.
std::filesystem::path resolved_path(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::canonical(path, ignored);
}

bool lies_under(const std::filesystem::path& path, const std::filesystem::path& folder) {
  return !folder.empty() &&
         std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
             folder.end();
}

/// A Hugging Face cache can keep the large files of all its models in one store, as
/// `<cache>/blobs/<two digits>/<hash>`, which it marks with a file.
bool is_in_store_of_cache(const std::filesystem::path& file,
                          const std::filesystem::path& model_folder) {
  const std::filesystem::path store = file.parent_path().parent_path();
  std::error_code ignored;
  return lies_under(model_folder, store.parent_path()) &&
         std::filesystem::exists(store / ".huggingface-shared-blobs", ignored);
}

}  // namespace

// A model that came in an archive could bring a link to any of the user's files, and give that out
// as its weights. But in a Hugging Face cache every file is a link, to one beside the model's own.
bool ExternalData::leads_elsewhere(const std::filesystem::path& path) const {
  const std::filesystem::path file = resolved_path(path);
  if (file.empty()) {
    return false;  // Opening it gives the cause.
  }
  const std::filesystem::path folder = resolved_path(*folder_ / ".");
  return !lies_under(file, folder) && file.parent_path() != resolved_path(model_).parent_path() &&
         !is_in_store_of_cache(file, folder);
}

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
  if (leads_elsewhere(*path)) {
    return invalid("its data is in {}, where a link leads outside the model's folder",
                   printable_name(location));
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
