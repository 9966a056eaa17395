#pragma once

#include <cstdint>

namespace cuactor {

/// A truth value in one byte, which converts to and from `bool`. Tensors hold this type because
/// `std::vector<bool>` packs its elements into bits. Any byte but zero is true.
// It is not called Bool, since Xlib defines that as a macro.
class Boolean {
 public:
  Boolean() = default;
  constexpr Boolean(bool value) : byte_(value ? 1 : 0) {}

  constexpr operator bool() const { return byte_ != 0; }

 private:
  std::uint8_t byte_;
};

}  // namespace cuactor
