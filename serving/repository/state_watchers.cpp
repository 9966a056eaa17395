#include <utility>

#include <cuactor/serving/repository/state_watchers.hpp>

namespace cuactor::detail::serving {

StateWatchers::StateWatchers(std::shared_ptr<Gate> continuations)
    : strand_(std::make_shared<Strand>(std::move(continuations))) {}

Subscription StateWatchers::add(std::function<void()> watcher) {
  auto function = std::make_shared<std::function<void()>>(std::move(watcher));
  auto entry = std::make_shared<Watchers::Entry>([function](Change) {
    (*function)();
    return Result<void>{};
  });
  watchers_.add(entry);
  tell({entry});
  return Subscription([weak = std::weak_ptr(function), calls = Watchers::subscription(entry)] {
    // It may hold the repository, whose shutdown must not begin under the entry's lock.
    const auto dropped_last = weak.lock();
    calls.cancel();
  });
}

void StateWatchers::tell(const Watchers::Entries& watchers) {
  std::unique_lock lock(news_->mutex);
  news_->untold.insert(watchers.begin(), watchers.end());
  if (!watchers.empty() && !std::exchange(news_->has_task, true)) {
    lock.unlock();
    strand_->post([news = news_] { news->tell_all(); });
  }
}

void StateWatchers::News::tell_all() {
  std::unique_lock lock(mutex);
  while (!untold.empty()) {
    auto watchers = std::exchange(untold, {});
    lock.unlock();
    for (const auto& watcher : watchers) {
      static_cast<void>(watcher->call({}));
    }
    watchers.clear();  // Without the lock, since they may hold the repository.
    lock.lock();
  }
  has_task = false;
}

}  // namespace cuactor::detail::serving
