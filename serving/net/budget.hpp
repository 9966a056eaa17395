#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

namespace cuactor::detail::serving {

/// An amount that many requests share, such as the bytes of all requests and answers in flight.
/// Copies count together. Thread-safe.
class Budget {
 public:
  explicit Budget(std::size_t most) : most_(most) {}

  /// The same count, for those who must leave `kept` of it to others.
  [[nodiscard]] Budget less(std::size_t kept) const {
    Budget smaller = *this;
    smaller.most_ -= std::min(kept, most_);
    return smaller;
  }

  [[nodiscard]] std::size_t most() const { return most_; }
  [[nodiscard]] bool has_room_for(std::size_t more) const { return fits(*used_, more, most_); }

 private:
  friend class Share;

  static bool fits(std::size_t used, std::size_t more, std::size_t most) {
    return used <= most && more <= most - used;
  }

  std::size_t most_;
  std::shared_ptr<std::atomic<std::size_t>> used_ = std::make_shared<std::atomic<std::size_t>>(0);
};

/// A part of a budget, which goes back when this is dropped. It may outlive its server.
class Share {
 public:
  /// Of no budget, so it cannot grow.
  Share() = default;
  explicit Share(const Budget& budget) : used_(budget.used_), most_(budget.most_) {}
  Share(Share&& other) noexcept
      : used_(std::move(other.used_)), most_(other.most_), size_(std::exchange(other.size_, 0)) {}
  Share& operator=(Share other) noexcept {
    used_.swap(other.used_);
    std::swap(most_, other.most_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Share() {
    if (used_) {
      *used_ -= size_;
    }
  }

  /// For a whole message. Any size fits while nothing else is held, so that none is refused for
  /// good.
  [[nodiscard]] static std::optional<Share> take(const Budget& budget, std::size_t size) {
    Share share(budget);
    if (std::size_t unused = 0; share.used_->compare_exchange_strong(unused, size)) {
      share.size_ = size;
    } else if (!share.try_grow(size)) {
      return std::nullopt;
    }
    return {std::move(share)};
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  /// Takes that much more if the budget has it, and says whether it did.
  bool try_grow(std::size_t more) {
    if (!used_) {
      return false;
    }
    for (std::size_t used = *used_; Budget::fits(used, more, most_);) {
      if (used_->compare_exchange_weak(used, used + more)) {
        size_ += more;
        return true;
      }
    }
    return false;
  }

  /// Takes it even beyond the budget.
  void grow(std::size_t more) {
    *used_ += more;
    size_ += more;
  }

 private:
  std::shared_ptr<std::atomic<std::size_t>> used_;
  std::size_t most_ = 0;
  std::size_t size_ = 0;
};

}  // namespace cuactor::detail::serving
