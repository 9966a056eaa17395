#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include <cuactor/actors/config/log.hpp>
#include <cuactor/base/async/strand.hpp>
#include <cuactor/serving/repository/device_slot.hpp>
#include <cuactor/serving/repository/routing_table.hpp>
#include <cuactor/serving/repository/state_watchers.hpp>

namespace cuactor::detail::serving {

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

/// The repository whose model this thread is loading or releasing. Its shutdown waits for that.
inline constinit thread_local const RepositoryRecord* working_for = nullptr;

/// A call of `load`, `swap` or `unload`. One of `swap_all` is several loads and `unload_others`.
struct ModelOperation {
  enum class Kind : std::uint8_t { load, swap, unload, unload_others };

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
  /// For `unload_others`: the versions that stay, and their loads, which come before it.
  std::set<std::int64_t> kept;
  std::vector<Future<void>> loads;
};

using ModelOperations = std::vector<std::shared_ptr<ModelOperation>>;

}  // namespace cuactor::detail::serving
