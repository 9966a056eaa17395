#pragma once

#include <string>
#include <string_view>

namespace cuactor {

/// What a file that starts with these bytes is, such as "a Git LFS pointer" or "a PNG image". It is
/// empty for JSON, safetensors, and whatever is unknown. 64 bytes are enough.
std::string_view recognize_file(std::string_view start);

/// For an error about a file that is not `expected`: "is a GIF image, not a PNG image", or "is not
/// a PNG image" if it is of no known kind, or "is empty".
std::string describe_wrong_file(std::string_view start, std::string_view expected);

}  // namespace cuactor
