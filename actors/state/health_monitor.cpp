#include <utility>

#include <cuactor/actors/state/health_monitor.hpp>

namespace cuactor::detail {
namespace {

bool is_running(const Health& health) {
  return health.state == DeviceState::ready || health.state == DeviceState::stalled;
}

}  // namespace

Health HealthMonitor::read() const {
  const std::scoped_lock lock(mutex_);
  return with_batchers();
}

void HealthMonitor::update(const std::function<void(Health&)>& change) {
  const std::scoped_lock lock(mutex_);
  change(health_);
  publish();
}

void HealthMonitor::set_stalled(std::vector<RequestInFlight> stalled) {
  const std::scoped_lock lock(mutex_);
  if (is_running(health_) && stalled != health_.stalled) {
    health_.state = stalled.empty() ? DeviceState::ready : DeviceState::stalled;
    health_.stalled = std::move(stalled);
    publish();
  }
}

std::uint64_t HealthMonitor::add_batcher(std::string name, std::uint64_t generation) {
  const std::scoped_lock lock(mutex_);
  const FollowedBatcher& added =
      batchers_[++last_batcher_] = {generation, {.name = std::move(name)}};
  if (is_unready(added)) {
    publish();
  }
  return last_batcher_;
}

void HealthMonitor::report_rebuild(std::uint64_t batcher, std::uint64_t generation,
                                   const Result<void>& outcome) {
  const std::scoped_lock lock(mutex_);
  const auto found = batchers_.find(batcher);
  if (found == batchers_.end()) {
    return;
  }
  FollowedBatcher& followed = found->second;
  const bool was_unready = is_unready(followed);
  if (outcome) {
    followed = {generation, {.name = followed.report.name}};
  } else {
    followed.report.error = outcome.error();
    ++followed.report.failures;
  }
  if (was_unready) {
    publish();
  }
}

void HealthMonitor::remove_batcher(std::uint64_t batcher) {
  const std::scoped_lock lock(mutex_);
  if (const auto removed = batchers_.extract(batcher); removed && is_unready(removed.mapped())) {
    publish();
  }
}

bool HealthMonitor::is_unready(const FollowedBatcher& batcher) const {
  const bool has_ended =
      health_.state == DeviceState::lost || health_.state == DeviceState::shut_down;
  return !has_ended && batcher.generation < health_.generation;
}

Health HealthMonitor::with_batchers() const {
  Health health = health_;
  bool has_failed = false;
  for (const auto& [number, batcher] : batchers_) {
    if (is_unready(batcher)) {
      health.unready_batchers.push_back(batcher.report);
      has_failed = has_failed || batcher.report.error.has_value();
    }
  }
  if (health.state == DeviceState::ready && !health.unready_batchers.empty()) {
    health.state = has_failed ? DeviceState::degraded : DeviceState::restarting;
  }
  return health;
}

void HealthMonitor::publish() {
  if (!is_running(health_)) {
    health_.stalled.clear();
  }
  tell(watchers_.entries());
}

void HealthMonitor::tell(Watchers::Entries watchers) {
  if (watchers.empty()) {
    return;
  }
  const std::scoped_lock lock(news_->mutex);
  news_->untold.emplace_back(std::move(watchers), with_batchers());
  if (news_->untold.size() == 1) {
    strand_->post([news = news_] { news->tell_all(); });
  }
}

void HealthMonitor::News::tell_all() {
  for (bool more = true; more;) {
    std::unique_lock lock(mutex);
    const auto [watchers, health] = std::move(untold.front());
    lock.unlock();
    for (const auto& watcher : watchers) {
      static_cast<void>(watcher->call(health));
    }
    lock.lock();
    untold.pop_front();
    more = !untold.empty();
    lock.unlock();  // Before the watchers are dropped, since they may hold the device.
  }
}

Subscription HealthMonitor::watch(std::function<void(const Health&)> watcher) {
  auto entry =
      std::make_shared<Watchers::Entry>([watcher = std::move(watcher)](const Health& health) {
        watcher(health);
        return Result<void>{};
      });
  const std::scoped_lock lock(mutex_);
  watchers_.add(entry);
  tell({entry});
  return Watchers::subscription(entry);
}

void HealthMonitor::close() {
  if (Watchers::Entries watchers = watchers_.close(); !watchers.empty()) {
    strand_->post([watchers = std::move(watchers)] {});
  }
}

}  // namespace cuactor::detail
