#pragma once

// Protobuf's wire format. protozero only asserts that a field has the type that is asked for, which
// an untrusted file need not keep to, so the reader goes through this checked cursor.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace cuactor::detail::onnx {

/// Bytes that are no protobuf message, or not the expected one.
struct WireError : std::runtime_error {
  WireError(const char* cause, const char* at, bool cut = false)
      : std::runtime_error(cause), position(at), is_cut(cut) {}

  const char* position;
  /// Whether the bytes ended in the middle of a field.
  bool is_cut;
};

/// A cursor over the fields of one message. It copies nothing, and throws `WireError`.
class Fields {
 public:
  explicit Fields(std::string_view message) : rest_(message) {}

  /// Moves to the next field. False at the end.
  bool next();
  /// The field's number, as one of the enums in fields.hpp.
  template <class Name>
  [[nodiscard]] Name name() const {
    return static_cast<Name>(number_);
  }

  [[nodiscard]] std::int64_t integer() const;
  [[nodiscard]] float real() const;
  /// A string or a message.
  [[nodiscard]] std::string_view bytes() const;
  /// For a message that may appear only once. Protobuf would merge the two, but no exporter relies
  /// on that.
  void store_once(std::optional<std::string_view>& message) const;

  // A repeated number has a field for each element, or many packed in one. These take either.

  /// Integers, still encoded, for `take_varint`.
  [[nodiscard]] std::string_view varints() const;
  void append_integers(std::vector<std::int64_t>& list) const;
  /// Floating numbers of `width` bytes each.
  [[nodiscard]] std::string_view fixed(std::size_t width) const;

 private:
  void require(bool has_right_type) const;

  std::string_view rest_;
  const char* start_ = nullptr;
  std::uint32_t number_ = 0;
  std::uint32_t wire_type_ = 0;
  std::string_view payload_;
};

/// Removes the first integer from `varints`.
std::int64_t take_varint(std::string_view& varints);

/// The string in the field `name`, without decoding the others. Empty if there is none.
template <class Name>
std::string_view text_in(std::string_view message, Name name) {
  std::string_view text;
  for (Fields field(message); field.next();) {
    if (field.name<Name>() == name) {
      text = field.bytes();
    }
  }
  return text;
}

}  // namespace cuactor::detail::onnx
