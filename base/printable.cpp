#include <algorithm>
#include <cstddef>

#include <fmt/format.h>

#include <cuactor/base/printable.hpp>

namespace cuactor::detail {
namespace {

constexpr std::size_t longest_name = 128;
constexpr std::size_t longest_message = 2048;

/// The bytes of the first character, or zero if its first byte has to be spelt out.
std::size_t character_size(std::string_view text) {
  const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(text[index]); };
  const unsigned first = byte(0);
  if (first < 0x80) {
    return (first >= ' ' && first != 0x7f) || first == '\t' || first == '\n' ? 1 : 0;
  }
  const std::size_t size = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  if (first < 0xc2 || first > 0xf4 || text.size() < size) {
    return 0;
  }
  // These bounds keep out overlong forms, surrogates, and what lies past U+10FFFF.
  const unsigned least = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
  const unsigned most = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
  bool is_valid = byte(1) >= least && byte(1) <= most;
  for (std::size_t index = 2; index < size; ++index) {
    is_valid = is_valid && (byte(index) & 0xc0U) == 0x80;
  }
  return is_valid ? size : 0;
}

std::string printable_up_to(std::size_t longest, std::string_view name) {
  constexpr std::string_view ellipsis = "...";
  std::string text;
  std::size_t cut = 0;
  while (!name.empty() && text.size() <= longest) {
    cut = text.size() + ellipsis.size() <= longest ? text.size() : cut;
    const std::size_t size = character_size(name);
    if (size == 0) {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(name.front()));
    } else {
      text += name.substr(0, size);
    }
    name.remove_prefix(std::max<std::size_t>(size, 1));
  }
  if (text.size() > longest) {
    text.resize(cut);
    text += ellipsis;
  }
  return text;
}

}  // namespace

std::string printable(std::string_view name) {
  return printable_up_to(longest_name, name);
}

std::string printable_message(std::string_view message) {
  return printable_up_to(longest_message, message);
}

}  // namespace cuactor::detail
