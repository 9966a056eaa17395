#pragma once

// For messages about files that users bring.

#include <string>
#include <string_view>

namespace cuactor {

/// What a file that starts with these bytes is, such as "a Git LFS pointer" or "a PNG image". It is
/// empty for JSON, safetensors, and whatever is unknown. 64 bytes are enough.
std::string_view recognize_file(std::string_view start);

/// For an error about a file that is not `expected`: "is a GIF image, not a PNG image", or "is not
/// a PNG image" if it is of no known kind, or "is empty".
std::string describe_wrong_file(std::string_view start, std::string_view expected);

/// A name from a file, fit for one line of a message: control characters and bytes that are no
/// UTF-8 are spelt as in `\x1b`, and a long name is cut at 128 bytes.
std::string printable_name(std::string_view name);

}  // namespace cuactor
