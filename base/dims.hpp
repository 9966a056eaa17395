#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <string>

namespace cuactor {

/// The most axes that a tensor can have.
inline constexpr std::size_t max_rank = 8;

/// One figure per axis: a shape, strides, or a convolution's stride. A ninth figure throws
/// `Exception`.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<std::int64_t> values)
      : Dims(std::span<const std::int64_t>(values.begin(), values.size())) {}
  explicit Dims(std::span<const std::int64_t> values) {
    for (const std::int64_t value : values) {
      push_back(value);
    }
  }
  /// `count` times `value`.
  static Dims filled(std::size_t count, std::int64_t value);

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  std::int64_t& operator[](std::size_t axis) { return values_[axis]; }
  const std::int64_t& operator[](std::size_t axis) const { return values_[axis]; }
  [[nodiscard]] const std::int64_t* begin() const noexcept { return values_.data(); }
  [[nodiscard]] const std::int64_t* end() const noexcept { return values_.data() + size_; }

  void push_back(std::int64_t value) {
    if (size_ == max_rank) {
      throw_too_many();
    }
    values_[size_++] = value;
  }

  bool operator==(const Dims&) const = default;

 private:
  [[noreturn]] static void throw_too_many();

  // Unused figures stay zero, so equal values have equal bytes.
  std::size_t size_ = 0;
  std::array<std::int64_t, max_rank> values_{};
};

/// As in "[1, 3, 32, 32]".
std::string to_string(const Dims& dims);
std::ostream& operator<<(std::ostream& out, const Dims& dims);

}  // namespace cuactor
