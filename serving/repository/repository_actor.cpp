#include <algorithm>
#include <utility>

#include <cuactor/base/process.hpp>
#include <cuactor/serving/repository/model_actor.hpp>
#include <cuactor/serving/repository/repository_actor.hpp>

namespace cuactor::detail::serving {

RepositoryActor::RepositoryActor(caf::actor_config& config,
                                 std::shared_ptr<RepositoryRecord> repository)
    : TypedActor(config, &repository->actor), repository_(std::move(repository)) {}

RepositoryHandle::behavior_type RepositoryActor::make_behavior() {
  name_this_thread("cuactor-repo");
  return {
      [this](StartOperations& start) {
        for (std::shared_ptr<ModelOperation>& operation : start.operations) {
          take(std::move(operation));
        }
      },
      [this](VersionLoaded& news) { loaded(news); },
      [this](StopRepository) { stop(); },
  };
}

void RepositoryActor::take(std::shared_ptr<ModelOperation> operation) {
  const std::string name = operation->model.name;
  Line& line = lines_[name];
  line.operations.push_back(std::move(operation));
  if (line.operations.size() == 1) {
    line.outcome = begin(*line.operations.front(), line);
    advance(name);
  }
}

void RepositoryActor::advance(const std::string& name) {
  Line& line = lines_.at(name);
  while (line.awaited.empty()) {
    line.operations.front()->done.settle(line.outcome);
    line.operations.pop_front();
    if (line.operations.empty()) {
      lines_.erase(name);
      break;
    }
    line.outcome = begin(*line.operations.front(), line);
  }
  const auto has_own_worker = [](const auto& child) { return child.first->settings().own_worker; };
  if (lines_.empty() && !children_.empty() && std::ranges::all_of(children_, has_own_worker)) {
    repository_->slots.give_up_shared();
  }
}

Result<void> RepositoryActor::begin(const ModelOperation& operation, Line& line) {
  if (is_stopping_) {
    return repository_has_shut_down();
  }
  // Of a `swap_all`. They came earlier in the line, and so have settled.
  for (const Future<void>& load : operation.loads) {
    CUACTOR_TRY(load.get());
  }
  if (!operation.version) {
    const Result<std::vector<VersionRef>> withdrawn =
        repository_->table.withdraw(operation.model, operation.kept);
    CUACTOR_TRY(withdrawn);
    retire(*withdrawn, &line);
    repository_->watchers.notify();
    return {};
  }
  repository_->log.info(operation.version->label() + " is loading");
  if (const Result<void> spawned = spawn_child(operation); !spawned) {
    note_failure(operation.version, spawned.error());
    return within(operation.version->label(), spawned.error());
  }
  line.awaited.insert(operation.version);
  return {};
}

Result<void> RepositoryActor::spawn_child(const ModelOperation& operation) {
  const VersionRef version = operation.version;
  DeviceSlots& slots = repository_->slots;
  VersionWork work{
      .version = version,
      .loader = operation.loader,
      .slot = version->settings().own_worker ? slots.make_own(version->label()) : slots.shared()};
  const auto actor = spawn_on_own_thread<ModelActor>(system(), repository_, std::move(work));
  CUACTOR_TRY(actor);
  children_[version] = {};
  when_down(*actor, [this, version] { child_ended(version); });
  return {};
}

void RepositoryActor::loaded(const VersionLoaded& news) {
  const auto child = children_.find(news.version);
  if (child == children_.end() || child->second.is_retiring) {
    return;
  }
  const std::string& name = news.version->name();
  Line& line = lines_.at(name);
  if (!news.outcome) {
    line.outcome = news.outcome;  // The operation ends with the actor, when the memory is back.
    return;
  }
  child->second.is_serving = true;
  line.awaited.erase(news.version);
  const bool is_swap = line.operations.front()->kind == ModelOperation::Kind::swap;
  const std::vector<VersionRef> displaced = repository_->table.promote(news.version, is_swap);
  repository_->log.info(news.version->label() + " is ready");
  retire(displaced, &line);
  repository_->watchers.notify();
  advance(name);
}

void RepositoryActor::retire(const std::vector<VersionRef>& versions, Line* line) {
  for (const VersionRef& version : versions) {
    repository_->log.info(version->label() + " is unloading");
    children_.at(version).is_retiring = true;
    send_typed<ModelHandle>(version->actor(), RetireVersion{});
    if (line != nullptr) {
      line->awaited.insert(version);
    }
  }
}

void RepositoryActor::note_failure(const VersionRef& version, const Error& error) {
  repository_->table.fail(version, error);
  repository_->log.error(within(version->label() + " has failed", error).message);
  repository_->watchers.notify();
}

void RepositoryActor::child_ended(const VersionRef& version) {
  const Child child = children_.extract(version).mapped();
  const auto line = lines_.find(version->name());
  const bool was_awaited = line != lines_.end() && line->second.awaited.erase(version) > 0;
  const Error died{ErrorCode::internal, "its actor died"};
  if (child.is_retiring) {
    repository_->table.remove(version);
    repository_->log.info(version->label() + " is unloaded");
    repository_->watchers.notify();
  } else if (child.is_serving) {
    note_failure(version, died);
  } else {
    Result<void>& outcome = line->second.outcome;
    const Error error = outcome ? died : outcome.error();
    note_failure(version, error);
    outcome = within(version->label(), error);
  }
  if (was_awaited) {
    advance(version->name());
  }
  if (is_stopping_ && children_.empty()) {
    quit();
  }
}

void RepositoryActor::stop() {
  is_stopping_ = true;
  std::vector<VersionRef> versions;
  for (const auto& [version, child] : children_) {
    if (child.is_retiring) {
      continue;
    }
    versions.push_back(version);
    if (!child.is_serving) {
      lines_.at(version->name()).outcome = repository_has_shut_down();
    }
  }
  retire(versions, nullptr);
  if (children_.empty()) {
    quit();
  }
}

// If it was killed, or has thrown, it still has operations and children.
void RepositoryActor::end() {
  repository_->table.close();
  lines_.clear();
  for (const auto& child : children_) {
    child.first->actor().kill();
  }
  repository_->running.leave();
}

}  // namespace cuactor::detail::serving
