#include <algorithm>
#include <initializer_list>
#include <string_view>

#include <cuactor/base/status.hpp>
#include <cuactor/device/code/architecture.hpp>
#include <cuactor/device/code/source.hpp>

namespace cuactor::detail {
namespace {

bool has_option(const KernelSource& source, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(source.options, [&](std::string_view option) {
    option.remove_prefix(std::min(option.find_first_not_of(' '), option.size()));
    return std::ranges::any_of(prefixes, [&](auto prefix) { return option.starts_with(prefix); });
  });
}

Result<void> check_text(std::string_view name, std::string_view text) {
  if (const std::size_t zero = text.find('\0'); zero != std::string_view::npos) {
    return invalid("{} has a zero byte at offset {}, but must be UTF-8 text", name, zero);
  }
  return {};
}

/// Whether an `#include` may lead out of the toolkit's folder: by its path, or through a macro.
bool includes_from_anywhere(std::string_view text) {
  constexpr std::string_view directive = "include";
  constexpr std::string_view blanks = " \t";
  for (std::size_t at = text.find('#'); at != std::string_view::npos; at = text.find('#', at + 1)) {
    std::string_view line = text.substr(at + 1, text.find('\n', at) - (at + 1));
    line.remove_prefix(std::min(line.find_first_not_of(blanks), line.size()));
    if (!line.starts_with(directive)) {
      continue;
    }
    line.remove_prefix(std::min(line.find_first_not_of(blanks, directive.size()), line.size()));
    if (!line.starts_with('"') && !line.starts_with('<')) {
      return true;
    }
    const std::string_view path = line.substr(1, line.find_first_of("\">", 1) - 1);
    if (path.starts_with('/') || path.find("../") != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

}  // namespace

Result<void> check_source(const KernelSource& source, int compute_capability) {
  if (source.source.empty()) {
    return invalid("source is empty");
  }
  CUACTOR_TRY(check_text("source", source.source));
  for (const auto& [name, text] : source.headers) {
    CUACTOR_TRY(check_text(name, text));
  }
  if (has_option(source, {"-arch", "--gpu-architecture"})) {
    return invalid("options name an architecture, which belongs in the field architecture");
  }
  if (source.architecture.empty()) {
    return {};
  }
  const auto architecture = Architecture::parse(source.architecture);
  if (!architecture) {
    return invalid("architecture is \"{}\", but must be like sm_90, sm_90a or compute_80",
                   source.architecture);
  }
  if (!architecture->runs_on(compute_capability)) {
    return invalid("architecture is {}, which does not run on this sm_{} device",
                   source.architecture, compute_capability);
  }
  return {};
}

bool reads_files(const KernelSource& source) {
  return has_option(source, {"-I", "--include-path", "-include", "--pre-include"}) ||
         includes_from_anywhere(source.source) ||
         std::ranges::any_of(source.headers, [](const auto& header) {
           return includes_from_anywhere(header.second);
         });
}

std::string key_of(const KernelSource& source) {
  std::string key;
  const auto add = [&](std::string_view field, std::string_view text) {
    key += fmt::format("{} {}:{}\n", field, text.size(), text);
  };
  add("name", source.name);
  add("architecture", source.architecture);
  add("source", source.source);
  for (const std::string& option : source.options) {
    add("option", option);
  }
  for (const auto& [name, text] : source.headers) {
    add("header", name);
    add("text", text);
  }
  for (const std::string& name : source.instantiate) {
    add("instance", name);
  }
  return key;
}

}  // namespace cuactor::detail
