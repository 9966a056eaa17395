// An entry is the format line, a line with the checksum of the rest, and then the key, PTX, CUBIN,
// log and symbols, each as its size, a newline and its bytes.

#include <charconv>
#include <cstdint>
#include <filesystem>
#include <system_error>

#include <cuactor/base/files.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/code/disk_cache.hpp>

namespace cuactor::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view module_format_line = "cuactor module 1\n";
constexpr std::uintmax_t largest_entry = std::uintmax_t{1} << 30U;

std::string header_for(std::string_view body) {
  return fmt::format("{}{}\n", module_format_line, checksum(body));
}

/// Two keys with one checksum only displace each other, since an entry holds its whole key.
fs::path entry_path(const std::string& folder, std::string_view key) {
  return fs::path(folder) / (checksum(key) + ".module");
}

void put(std::string& body, std::string_view field) {
  body += fmt::format("{}\n{}", field.size(), field);
}

bool take(std::string_view& body, std::string& field) {
  const std::size_t line = body.find('\n');
  std::size_t size = 0;
  if (line == std::string_view::npos ||
      std::from_chars(body.data(), body.data() + body.size(), size).ec != std::errc{} ||
      size >= body.size() - line) {
    return false;
  }
  field = body.substr(line + 1, size);
  body.remove_prefix(line + 1 + size);
  return true;
}

}  // namespace

std::optional<Compiled> read_cached(const std::string& folder, std::string_view key) {
  const std::string entry = read_file(entry_path(folder, key), largest_entry).value_or("");
  const std::size_t header_bytes = header_for("").size();
  if (entry.size() < header_bytes) {
    return std::nullopt;
  }
  std::string_view body = std::string_view(entry).substr(header_bytes);
  std::string its_key;
  Compiled compiled;
  bool whole = entry.starts_with(header_for(body)) && take(body, its_key) && its_key == key &&
               take(body, compiled.ptx) && take(body, compiled.cubin) && take(body, compiled.log);
  while (whole && !body.empty()) {
    whole = take(body, compiled.symbols.emplace_back());
  }
  return whole ? std::optional(std::move(compiled)) : std::nullopt;
}

Result<void> write_cached(const std::string& folder, std::string_view key,
                          const Compiled& compiled) {
  std::string body;
  put(body, key);
  put(body, compiled.ptx);
  put(body, compiled.cubin);
  put(body, compiled.log);
  for (const std::string& symbol : compiled.symbols) {
    put(body, symbol);
  }

  return replace_file(entry_path(folder, key), header_for(body) + body);
}

}  // namespace cuactor::detail
