#pragma once

#include <utility>

namespace cuactor::detail {

/// Some senders can neither wait for room nor give up halfway, such as a model in the middle of a
/// run. While this exists, what its thread sends counts against a queue's limits, but may exceed
/// them. Such a sender must bound its unfinished work by itself.
class [[nodiscard]] OverBound {
 public:
  OverBound() : outer_(std::exchange(is_set(), true)) {}
  ~OverBound() { is_set() = outer_; }
  OverBound(const OverBound&) = delete;
  OverBound& operator=(const OverBound&) = delete;

  static bool applies() { return is_set(); }

 private:
  static bool& is_set() {
    constinit thread_local bool set = false;
    return set;
  }

  bool outer_;
};

}  // namespace cuactor::detail
