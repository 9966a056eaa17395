#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <cuactor/actors/config/health.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail {

/// The application's functions that a device calls on some event. Thread-safe.
template <class Argument>
class Callbacks {
 public:
  using Function = std::function<Result<void>(const Argument&)>;

  class Entry {
   public:
    explicit Entry(Function function)
        : function_(std::make_shared<Function>(std::move(function))) {}

    /// What it throws is its error.
    Result<void> call(const Argument& argument) {
      const std::scoped_lock lock(mutex_);
      const std::shared_ptr<Function> function = function_;
      return function ? guarded([&] { return (*function)(argument); }) : Result<void>{};
    }
    void cancel() {
      cancelled_ = true;
      const std::scoped_lock lock(mutex_);
      function_.reset();
    }
    [[nodiscard]] bool is_cancelled() const { return cancelled_; }

   private:
    std::recursive_mutex mutex_;
    std::shared_ptr<Function> function_;
    std::atomic<bool> cancelled_{false};
  };
  using Entries = std::vector<std::shared_ptr<Entry>>;

  static Subscription subscription(const std::shared_ptr<Entry>& entry) {
    return Subscription([weak = std::weak_ptr(entry)] {
      if (const auto alive = weak.lock()) {
        alive->cancel();
      }
    });
  }

  void add(const std::shared_ptr<Entry>& entry) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(entries_, [](const auto& other) { return other->is_cancelled(); });
    if (!closed_) {
      entries_.push_back(entry);
    }
  }
  [[nodiscard]] Entries entries() const {
    const std::scoped_lock lock(mutex_);
    return entries_;
  }
  /// Gives them all up for good, since they may hold the device.
  Entries close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    return std::exchange(entries_, {});
  }

 private:
  mutable std::mutex mutex_;
  Entries entries_;
  bool closed_ = false;
};

}  // namespace cuactor::detail
