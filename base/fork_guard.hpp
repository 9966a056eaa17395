#pragma once

#include <cstdint>

#include <cuactor/base/error.hpp>

namespace cuactor::detail {

/// Tells an object whether it is a forked child's copy. Such a copy has none of the threads that
/// served it, and its locks may be held for good.
class ForkGuard {
 public:
  ForkGuard() noexcept;
  [[nodiscard]] bool is_inherited() const noexcept;
  /// What every use of such a copy gives.
  static Error inherited();

 private:
  std::uint32_t forks_;
};

}  // namespace cuactor::detail
