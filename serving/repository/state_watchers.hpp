#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <set>

#include <cuactor/actors/state/callbacks.hpp>
#include <cuactor/base/async/strand.hpp>

namespace cuactor::detail::serving {

/// Tells the application's watchers that a model's state has changed. Thread-safe.
///
/// With a task for each change, a slow watcher would fall ever further behind, and one that shuts
/// the repository down would wait for its own later calls. So there is one task at most, which
/// goes on until every watcher has been called since the last change.
class StateWatchers {
 public:
  explicit StateWatchers(std::shared_ptr<Gate> continuations);

  Subscription add(std::function<void()> watcher);
  void notify() { tell(watchers_.entries()); }
  /// Tells them for the last time, and drops them, since they may hold the repository.
  void close() { tell(watchers_.close()); }

 private:
  struct Change {};
  using Watchers = Callbacks<Change>;

  /// What the task works on, which can outlast the repository.
  struct News {
    void tell_all();

    std::mutex mutex;
    std::set<std::shared_ptr<Watchers::Entry>> untold;
    bool has_task = false;
  };

  void tell(const Watchers::Entries& watchers);

  std::shared_ptr<Strand> strand_;
  std::shared_ptr<News> news_ = std::make_shared<News>();
  Watchers watchers_;
};

}  // namespace cuactor::detail::serving
