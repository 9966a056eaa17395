#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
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
  /// Applies `change` to the health of the device alone, without its batchers, and tells the
  /// watchers.
  void update(const std::function<void(Health&)>& change);
  /// The same for `Health::stalled`, if that differs and the device is running.
  void set_stalled(std::vector<RequestInFlight> stalled);

  /// Follows a batcher that has graphs for `generation`, and gives its number for the calls below.
  /// It counts as unready from the moment that the generation moves on, without having to say so.
  std::uint64_t add_batcher(std::string name, std::uint64_t generation);
  /// Notes how its build for `generation` ended. Ignored once the batcher is removed.
  void report_rebuild(std::uint64_t batcher, std::uint64_t generation, const Result<void>& outcome);
  void remove_batcher(std::uint64_t batcher);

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

  struct FollowedBatcher {
    /// The latest for which it had graphs.
    std::uint64_t generation;
    UnreadyBatcher report;
  };

  /// These need the lock.
  [[nodiscard]] bool is_unready(const FollowedBatcher& batcher) const;
  [[nodiscard]] Health with_batchers() const;
  void publish();
  void tell(Watchers::Entries watchers);

  std::shared_ptr<Strand> strand_;
  Watchers watchers_;
  std::shared_ptr<News> news_ = std::make_shared<News>();
  mutable std::mutex mutex_;
  Health health_;
  std::map<std::uint64_t, FollowedBatcher> batchers_;
  std::uint64_t last_batcher_ = 0;
};

}  // namespace cuactor::detail
