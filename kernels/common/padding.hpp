#pragma once

#include <cstdint>
#include <initializer_list>

#include <cuactor/base/dims.hpp>

namespace cuactor {

/// Padding around the spatial axes. `{1, 2}` is one figure per axis, for both of its ends.
/// Left empty, there is none.
class Padding {
 public:
  Padding() = default;
  Padding(std::initializer_list<std::int64_t> both_ends) : Padding(Dims(both_ends)) {}
  Padding(const Dims& both_ends) : before_(both_ends), after_(both_ends) {}

  /// Padding that differs at the two ends: `Padding::ends({0, 0}, {1, 1})`.
  static Padding ends(const Dims& before, const Dims& after) {
    Padding padding(before);
    padding.after_ = after;
    return padding;
  }

  [[nodiscard]] const Dims& before() const { return before_; }
  [[nodiscard]] const Dims& after() const { return after_; }

 private:
  Dims before_;
  Dims after_;
};

}  // namespace cuactor
