#pragma once

#include <stdexcept>
#include <utility>

#include <fmt/format.h>

namespace run {

/// Ends the program with this message, and the exit status 1.
template <class... Values>
[[noreturn]] void fail(fmt::format_string<Values...> text, Values&&... values) {
  throw std::runtime_error(fmt::format(text, std::forward<Values>(values)...));
}

}  // namespace run
