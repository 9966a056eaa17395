#pragma once

// Writes safetensors files for tests.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "support/folder.hpp"

namespace cuactor::test {

inline std::string text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return text_of(std::as_bytes(std::span(values)));
}

inline std::string safetensors(std::string_view header, std::string_view data) {
  return bytes_of(std::vector<std::uint64_t>{header.size()}).append(header).append(data);
}

struct Saved {
  std::string name;
  std::string dtype;
  /// As in "[2,3]".
  std::string shape;
  std::string bytes;
};

/// The tensors in this order, with nothing to align them.
inline std::string safetensors(const std::vector<Saved>& tensors) {
  std::string header = R"({"__metadata__":{"format":"pt"})";
  std::string data;
  for (const auto& [name, dtype, shape, bytes] : tensors) {
    header += fmt::format(R"(,"{}":{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})", name,
                          dtype, shape, data.size(), data.size() + bytes.size());
    data += bytes;
  }
  return safetensors(header + '}', data);
}

/// The tensors "0", "1" and so on, each an I32 that holds its number.
inline std::vector<Saved> numbered_tensors(std::int32_t count) {
  std::vector<Saved> tensors;
  tensors.reserve(static_cast<std::size_t>(count));
  for (std::int32_t index = 0; index < count; ++index) {
    tensors.push_back({std::to_string(index), "I32", "[]", bytes_of(std::vector{index})});
  }
  return tensors;
}

/// Writes a file, with any folders above it, and gives its path.
inline std::string save(const Folder& folder, const std::string& name, const std::string& bytes) {
  const std::filesystem::path path = std::filesystem::path(folder.path()) / name;
  std::filesystem::create_directories(path.parent_path());
  write(path, bytes);
  return path;
}

}  // namespace cuactor::test
