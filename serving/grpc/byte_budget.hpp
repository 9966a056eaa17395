#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

namespace cuactor::detail::serving::grpc_service {

/// Counts the bytes that requests and answers in flight hold. Thread-safe.
class ByteBudget {
  using Count = std::shared_ptr<std::atomic<std::size_t>>;

 public:
  /// Bytes that count until it is dropped. It may outlive its budget, as a run may its server.
  class Share {
   public:
    Share() = default;
    Share(Share&& other) noexcept
        : count_(std::move(other.count_)), bytes_(std::exchange(other.bytes_, 0)) {}
    Share& operator=(Share other) noexcept {
      count_.swap(other.count_);
      std::swap(bytes_, other.bytes_);
      return *this;
    }
    ~Share() {
      if (count_) {
        *count_ -= bytes_;
      }
    }

    [[nodiscard]] std::size_t bytes() const { return bytes_; }

   private:
    friend ByteBudget;
    Share(Count count, std::size_t bytes) : count_(std::move(count)), bytes_(bytes) {}

    Count count_;
    std::size_t bytes_ = 0;
  };

  /// Nothing if the count would pass `limit`. Any size fits while nothing else is held, so that no
  /// message is refused for good.
  [[nodiscard]] std::optional<Share> take(std::size_t bytes, std::size_t limit) const {
    std::size_t held = count_->load();
    do {
      if (held != 0 && held + bytes > limit) {
        return std::nullopt;
      }
    } while (!count_->compare_exchange_weak(held, held + bytes));
    return Share(count_, bytes);
  }

 private:
  Count count_ = std::make_shared<std::atomic<std::size_t>>(0);
};

}  // namespace cuactor::detail::serving::grpc_service
