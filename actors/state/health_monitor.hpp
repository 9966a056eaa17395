#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include <cuactor/actors/config/health.hpp>
#include <cuactor/actors/state/callbacks.hpp>
#include <cuactor/base/async/strand.hpp>

namespace cuactor::detail {

/// A device's health, and those who watch it. They run on a strand of their own, so that neither a
/// full queue nor a slow continuation delays them. Thread-safe.
class HealthMonitor {
 public:
  explicit HealthMonitor(std::shared_ptr<Gate> continuations)
      : strand_(std::make_shared<Strand>(std::move(continuations))) {}

  [[nodiscard]] Health read() const;
  /// Applies `change`, and tells the watchers.
  void update(const std::function<void(Health&)>& change);
  /// The same for `Health::stalled`, if that differs and the device is running.
  void set_stalled(std::vector<RequestInFlight> stalled);

  Subscription watch(std::function<void(const Health&)> watcher);
  /// Drops the watchers, after they have been told all.
  void close();

 private:
  using Watchers = Callbacks<Health>;

  /// One task tells them all, since a strand would start the next while a watcher waits.
  struct News {
    void tell_all();

    std::mutex mutex;
    std::deque<std::pair<Watchers::Entries, Health>> untold;
  };

  /// These need the lock.
  void publish();
  void tell(Watchers::Entries watchers);

  std::shared_ptr<Strand> strand_;
  Watchers watchers_;
  std::shared_ptr<News> news_ = std::make_shared<News>();
  mutable std::mutex mutex_;
  Health health_;
};

}  // namespace cuactor::detail
