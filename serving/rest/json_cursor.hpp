#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>
#include <string_view>

namespace cuactor::detail::serving {

constexpr bool is_json_space(char byte) {
  return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

/// Feeds a text to nlohmann's parser, which can neither skip a value nor limit what it reads. The
/// parser takes one byte at a time and does not look past a `[`, so when it reports the start of an
/// array, the cursor can jump to that array's end.
class JsonCursor {
 public:
  /// A single-pass iterator. All copies share their cursor's position.
  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = char;
    using difference_type = std::ptrdiff_t;
    using pointer = const char*;
    using reference = char;

    explicit Iterator(JsonCursor* cursor) : cursor_(cursor) {}
    char operator*() const { return cursor_->text_[cursor_->at_]; }
    Iterator& operator++() {
      cursor_->advance();
      return *this;
    }
    bool operator==(const Iterator& other) const { return is_end() == other.is_end(); }

   private:
    [[nodiscard]] bool is_end() const {
      return cursor_ == nullptr || cursor_->at_ == cursor_->text_.size() ||
             cursor_->is_over_limit();
    }

    JsonCursor* cursor_;
  };

  /// The text seems to end once the parser has had more than `most_bytes`.
  JsonCursor(std::string_view text, std::size_t most_bytes)
      : text_(text), most_bytes_(most_bytes) {}

  Iterator begin() { return Iterator(this); }
  static Iterator end() { return Iterator(nullptr); }
  [[nodiscard]] bool is_over_limit() const { return fed_ > most_bytes_; }
  /// The text up to the last byte that the parser has had.
  [[nodiscard]] std::string_view consumed() const { return text_.substr(0, consumed_); }

  /// After a `[`: moves to its `]`, and gives the array with both. Nothing if the text ends or has
  /// a brace before that. It checks no other syntax.
  std::optional<std::string_view> skip_array() {
    const std::size_t start = at_ - 1;
    std::size_t depth = 1;
    bool is_in_string = false;
    for (std::size_t at = at_; at < text_.size(); ++at) {
      const char byte = text_[at];
      if (byte == '"') {
        is_in_string = !is_in_string;
      } else if (is_in_string) {
        at += byte == '\\' ? 1 : 0;
      } else if (byte == '{' || byte == '}') {
        break;
      } else if (byte == '[') {
        ++depth;
      } else if (byte == ']' && --depth == 0) {
        at_ = at;
        return text_.substr(start, at + 1 - start);
      }
    }
    return std::nullopt;
  }

 private:
  void advance() {
    const char byte = text_[at_];
    consumed_ = ++at_;
    ++fed_;
    // The parser keeps white space for its error message, at eight bytes for a line feed. No string
    // can hold one of these bytes, so the white space after it means nothing.
    if (is_json_space(byte) && byte != ' ') {
      at_ = std::min(text_.find_first_not_of(" \n\r\t", at_), text_.size());
    }
  }

  std::string_view text_;
  std::size_t most_bytes_;
  std::size_t at_ = 0;
  std::size_t consumed_ = 0;
  std::size_t fed_ = 0;
};

}  // namespace cuactor::detail::serving
