#pragma once

#include <cerrno>
#include <string_view>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include <cuactor/base/shortage.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail {

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) {
      close(number_);
    }
  }

  /// Takes what `call` returned, and moves it clear of the numbers that a worker inherits. Those
  /// include the standard streams, which the application may have closed.
  static Result<Descriptor> adopt(int number, std::string_view call) {
    const Descriptor given(number);
    Descriptor moved(number < 0 ? number : fcntl(number, F_DUPFD_CLOEXEC, 10));
    if (moved.number_ < 0) {
      // `fcntl` calls it invalid if the limit is below the number asked for.
      return system_failure(call, number >= 0 ? EMFILE : errno);
    }
    return moved;
  }

  /// -1 if there is none.
  [[nodiscard]] int get() const { return number_; }

 private:
  explicit Descriptor(int number) : number_(number) {}

  int number_ = -1;
};

}  // namespace cuactor::detail
