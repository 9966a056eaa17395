#pragma once

// For files that several processes share.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include <cuactor/base/result.hpp>

namespace cuactor::detail {

/// FNV-1a, as 16 hexadecimal digits.
std::string checksum(std::string_view bytes);

/// Nothing unless it is a plain file of at most `most_bytes` that can be read.
std::optional<std::string> read_file(const std::filesystem::path& path, std::uintmax_t most_bytes);

/// Readers see the old file or the new one, never a part. Makes the folder if there is none.
Result<void> replace_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace cuactor::detail
