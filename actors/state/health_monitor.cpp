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
  return health_;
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
  news_->untold.emplace_back(std::move(watchers), health_);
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
