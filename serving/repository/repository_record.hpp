#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include <cuactor/actors/config/log.hpp>
#include <cuactor/actors/state/callbacks.hpp>
#include <cuactor/base/async/strand.hpp>
#include <cuactor/serving/repository/device_slot.hpp>
#include <cuactor/serving/repository/routing_table.hpp>

namespace cuactor::detail::serving {

/// Tells the application's watchers that a model's state has changed. Thread-safe.
class StateWatchers {
 public:
  explicit StateWatchers(std::shared_ptr<Gate> continuations)
      : strand_(std::make_shared<Strand>(std::move(continuations))) {}

  Subscription add(std::function<void()> watcher) {
    auto entry = std::make_shared<Watchers::Entry>([watcher = std::move(watcher)](Change) {
      watcher();
      return Result<void>{};
    });
    watchers_.add(entry);
    tell({entry});
    return Watchers::subscription(entry);
  }
  void notify() { tell(watchers_.entries()); }
  /// Tells them for the last time, and drops them, since they may hold the repository.
  void close() { tell(watchers_.close()); }

 private:
  struct Change {};
  using Watchers = Callbacks<Change>;

  void tell(Watchers::Entries watchers) {
    if (!watchers.empty()) {
      strand_->post([watchers = std::move(watchers)] {
        for (const auto& watcher : watchers) {
          static_cast<void>(watcher->call({}));
        }
      });
    }
  }

  std::shared_ptr<Strand> strand_;
  Watchers watchers_;
};

/// What a repository's callers, actors and background work share. Each member is thread-safe.
struct RepositoryRecord {
  explicit RepositoryRecord(const RepositoryOptions& options)
      : log(options.runtime), slots(options) {}

  const Log log;
  /// Those of all its futures and watchers, so that a shutdown can wait for them.
  const std::shared_ptr<Gate> continuations = std::make_shared<Gate>();
  StateWatchers watchers{continuations};
  DeviceSlots slots;
  RoutingTable table;
  ActorRef actor;
  /// The repository's actor is inside until it has ended, which it does after its models' actors.
  Gate running;
};

/// A call of `load`, `swap` or `unload`.
struct ModelOperation {
  enum class Kind : std::uint8_t { load, swap, unload };

  ModelOperation(Kind of_kind, ModelId of_model, const std::shared_ptr<Gate>& continuations)
      : kind(of_kind), model(std::move(of_model)), done(std::make_shared<Strand>(continuations)) {}
  ModelOperation(const ModelOperation&) = delete;
  ModelOperation& operator=(const ModelOperation&) = delete;
  /// Only an actor that has ended drops one without an answer.
  ~ModelOperation() { done.settle(repository_has_shut_down()); }

  Kind kind;
  ModelId model;
  Promise<void> done;
  /// What a load or a swap brings.
  VersionRef version;
  std::shared_ptr<ModelLoader> loader;
};

}  // namespace cuactor::detail::serving
