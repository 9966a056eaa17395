#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

#include <cuactor/base/dtype.hpp>

namespace cuactor::detail {

/// The dtypes that an operation, or one of its tensors, accepts.
class DTypeSet {
 public:
  constexpr DTypeSet() = default;
  constexpr DTypeSet(DType dtype) : bits_(bit_of(dtype)) {}
  constexpr DTypeSet(std::initializer_list<DType> dtypes) {
    for (const DType dtype : dtypes) {
      bits_ |= bit_of(dtype);
    }
  }

  [[nodiscard]] constexpr bool contains(DType dtype) const { return (bits_ & bit_of(dtype)) != 0; }
  /// As in "f32, f16 or bf16".
  [[nodiscard]] std::string names() const;

  friend constexpr DTypeSet operator|(DTypeSet left, DTypeSet right) {
    left.bits_ |= right.bits_;
    return left;
  }

 private:
  static constexpr std::uint16_t bit_of(DType dtype) {
    return static_cast<std::uint16_t>(is_known(dtype) ? 1U << static_cast<unsigned>(dtype) : 0U);
  }

  std::uint16_t bits_ = 0;
};

namespace dtypes {

inline constexpr DTypeSet floating{DType::f32, DType::f64, DType::f16, DType::bf16};
inline constexpr DTypeSet integer{DType::i8, DType::u8, DType::i32, DType::u32, DType::i64};
inline constexpr DTypeSet number = floating | integer;
inline constexpr DTypeSet all = number | DType::boolean;
inline constexpr DTypeSet index{DType::i32, DType::i64};

}  // namespace dtypes
}  // namespace cuactor::detail
