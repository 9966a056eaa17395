#pragma once

// For text and names that come from a model's files, which anybody may have written.

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>

#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/files/shared_bytes.hpp>

namespace cuactor::detail {

/// A copy of a range, as text.
Result<std::string> read_text(const SharedBytes& bytes, std::size_t offset, std::size_t size);

/// The file that one of a model's files names, unless the name is not printable or leads out of
/// `folder`. Only the name counts, since in the Hugging Face cache every file is a link to
/// elsewhere.
std::optional<std::filesystem::path> file_inside(const std::filesystem::path& folder,
                                                 const std::string& name);

}  // namespace cuactor::detail
