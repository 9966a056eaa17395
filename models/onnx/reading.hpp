#pragma once

// What all parts of the reader share. They throw `Exception`, which `read_onnx` turns into a
// result.

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <cuactor/base/status.hpp>
#include <cuactor/models/onnx/external_data.hpp>
#include <cuactor/models/onnx/limits.hpp>

namespace cuactor::detail::onnx {

/// Ends the reading, because the file is wrong.
template <class... Values>
[[noreturn]] void reject(fmt::format_string<Values...> text, Values&&... values) {
  throw Exception(invalid(text, std::forward<Values>(values)...));
}

/// Counts up to one of the limits, and rejects the file beyond it.
class Allowance {
 public:
  Allowance(std::size_t limit, const char* what) : limit_(limit), what_(what) {}
  void require_room(std::size_t count) const;
  void take(std::size_t count = 1);
  void give_back() { --taken_; }

 private:
  std::size_t limit_;
  const char* what_;
  std::size_t taken_ = 0;
};

/// What a file holds that cuactor has no type for. A reason is listed once, with its first place,
/// so that a thousand 4-bit weights do not hide an input of strings.
class Reasons {
 public:
  explicit Reasons(std::size_t most) : most_(most) {}
  /// As in `add("the input x", "holds strings")`.
  void add(std::string_view place, std::string_view reason);
  [[nodiscard]] std::vector<std::string> lines() const;

 private:
  struct Entry {
    std::string place;
    std::string reason;
    std::size_t repeats = 0;
  };

  std::size_t most_;
  std::vector<Entry> entries_;
};

struct Reading {
  Reading(const SharedBytes& bytes, const std::optional<std::filesystem::path>& folder,
          const ir::ReadLimits& limits);

  /// The whole file, and a part of that which outlives the reading.
  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] SharedBytes share(std::string_view part) const;

  SharedBytes file;
  ExternalData external_data;
  Reasons unsupported;
  Allowance nodes;
  Allowance entries;
  Allowance nesting;
  Allowance inlined_bytes;
  Allowance sparse_bytes;
};

}  // namespace cuactor::detail::onnx
