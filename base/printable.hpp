#pragma once

#include <string>
#include <string_view>

namespace cuactor::detail {

/// A user's name as valid UTF-8, for other programs to show. Bytes that are no UTF-8, and control
/// characters other than tab and line feed, are spelt as in `\xff`. Past 128 bytes it ends in
/// "...". It leaves its own results as they are.
std::string printable(std::string_view name);
/// The same for an error's message, which may have 2,048 bytes.
std::string printable_message(std::string_view message);

}  // namespace cuactor::detail
