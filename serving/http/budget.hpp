#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

namespace cuactor::detail::serving::http1 {

/// An amount that many requests share, such as the bytes of all bodies and answers. Thread-safe.
class Budget {
 public:
  explicit Budget(std::size_t most) : most_(most) {}

  [[nodiscard]] bool has_room_for(std::size_t bytes) const { return fits(used_, bytes); }
  [[nodiscard]] bool is_unused() const { return used_ == 0; }

 private:
  friend class Share;

  [[nodiscard]] bool fits(std::size_t used, std::size_t bytes) const {
    return used <= most_ && bytes <= most_ - used;
  }

  std::size_t most_;
  std::atomic<std::size_t> used_{0};
};

/// A part of a budget, which goes back when this is dropped. It may outlive its server.
class Share {
 public:
  Share() = default;
  explicit Share(std::shared_ptr<Budget> budget) : budget_(std::move(budget)) {}
  Share(Share&& other) noexcept
      : budget_(std::move(other.budget_)), bytes_(std::exchange(other.bytes_, 0)) {}
  Share& operator=(Share other) noexcept {
    budget_.swap(other.budget_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Share() {
    if (budget_) {
      budget_->used_ -= bytes_;
    }
  }

  /// Takes `bytes` more if the budget has them, and says whether it did.
  bool try_grow(std::size_t bytes) {
    for (std::size_t used = budget_->used_; budget_->fits(used, bytes);) {
      if (budget_->used_.compare_exchange_weak(used, used + bytes)) {
        bytes_ += bytes;
        return true;
      }
    }
    return false;
  }

  /// Takes them even beyond the budget.
  void grow(std::size_t bytes) {
    budget_->used_ += bytes;
    bytes_ += bytes;
  }

 private:
  std::shared_ptr<Budget> budget_;
  std::size_t bytes_ = 0;
};

}  // namespace cuactor::detail::serving::http1
