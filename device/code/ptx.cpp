// cmake/embed/write_images.cmake keeps only the lines that are read here.

#include <algorithm>
#include <charconv>
#include <cstdint>

#include <cuactor/device/code/ptx.hpp>

namespace cuactor::detail {
namespace {

using Words = std::vector<std::string_view>;

Words split(std::string_view line) {
  constexpr std::string_view separators = " \t\r,;([]";
  line = line.substr(0, line.find("//"));
  Words words;
  for (std::size_t begin = line.find_first_not_of(separators); begin != std::string_view::npos;) {
    const std::size_t end = line.find_first_of(separators, begin);
    words.push_back(line.substr(begin, end - begin));
    begin = line.find_first_not_of(separators, end);
  }
  return words;
}

/// Zero for a word that is no number.
std::size_t number(std::string_view word) {
  std::uint32_t value = 0;
  std::from_chars(word.data(), word.data() + word.size(), value);
  return value;
}

/// Reads ".param .u64 .ptr .align 1 x" or ".shared .align 4 .b8 tile[400]".
///
/// Only the PTX for sm_100 and later marks a pointer with ".ptr". That is passed over, so that a
/// signature which fits a kernel on one GPU fits it on all.
PtxType read_type(const Words& words) {
  PtxType type;
  for (const std::string_view word : words) {
    if (word.size() > 2 && word[0] == '.' && word[1] != 'v' && number(word.substr(2)) != 0) {
      type.letter = word[1];
      type.bytes = number(word.substr(2)) / 8;
    }
  }
  type.bytes *= std::max<std::size_t>(number(words.back()), 1);
  return type;
}

std::int64_t read_threads(const Words& words) {
  constexpr auto most = static_cast<std::size_t>(most_threads_per_block);
  std::size_t threads = 1;
  for (const std::string_view word : words) {
    threads = std::min(threads * std::max<std::size_t>(number(word), 1), most);
  }
  return static_cast<std::int64_t>(threads);
}

}  // namespace

std::vector<KernelDeclaration> declared_kernels(std::string_view ptx) {
  enum class Place : std::uint8_t { outside, parameters, body };
  std::vector<KernelDeclaration> kernels;
  Place place = Place::outside;
  while (!ptx.empty()) {
    const std::string_view line = ptx.substr(0, ptx.find('\n'));
    ptx.remove_prefix(std::min(line.size() + 1, ptx.size()));
    const Words words = split(line);
    if (words.empty()) {
      continue;
    }
    const auto entry = std::ranges::find(words, ".entry");
    if (entry != words.end() && entry + 1 != words.end()) {
      // A kernel that is used before its definition is declared twice.
      std::erase_if(kernels, [&](const auto& earlier) { return earlier.symbol == entry[1]; });
      kernels.push_back({.symbol = std::string(entry[1])});
      place = words.back() == ")" ? Place::body : Place::parameters;
    } else if (std::ranges::find(words, ".func") != words.end()) {
      place = Place::outside;
    } else if (place == Place::parameters && words[0] == ".param") {
      kernels.back().parameters.push_back(read_type(words));
    } else if (place == Place::parameters && words[0] == ")") {
      place = Place::body;
    } else if (place == Place::body && words[0] == ".maxntid") {
      kernels.back().most_threads = read_threads(words);
    } else if (place == Place::body && line.starts_with("\t.shared")) {
      kernels.back().static_shared_bytes += read_type(words).bytes;
    }
  }
  return kernels;
}

}  // namespace cuactor::detail
