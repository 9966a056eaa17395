#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include <cuactor/serving/repository/repository_mail.hpp>

namespace cuactor::detail::serving {

/// Carries out the operations on each name one after the other, and those on different names side
/// by side. It starts and monitors an actor for each version, and keeps the routing table.
class RepositoryActor final : public TypedActor<RepositoryHandle> {
 public:
  RepositoryActor(caf::actor_config& config, std::shared_ptr<RepositoryRecord> repository);

  RepositoryHandle::behavior_type make_behavior() override;

 private:
  /// A name's unfinished operations. The first is under way.
  struct Line {
    std::deque<std::shared_ptr<ModelOperation>> operations;
    /// It is done when these versions have loaded or ended.
    std::set<VersionRef> awaited;
    Result<void> outcome;
  };
  /// A version whose actor is running.
  struct Child {
    bool is_serving = false;
    bool is_retiring = false;
  };

  void end() override;

  void take(std::shared_ptr<ModelOperation> operation);
  /// Settles the name's operations that wait for nothing, and begins the next.
  void advance(const std::string& name);
  Result<void> begin(const ModelOperation& operation, Line& line);
  Result<void> spawn_child(const ModelOperation& operation);
  void loaded(const VersionLoaded& news);
  void retire(const std::vector<VersionRef>& versions, Line* line);
  void note_failure(const VersionRef& version, const Error& error);
  void child_ended(const VersionRef& version);
  void stop();

  std::shared_ptr<RepositoryRecord> repository_;
  std::map<std::string, Line> lines_;
  std::map<VersionRef, Child> children_;
  bool is_stopping_ = false;
};

}  // namespace cuactor::detail::serving
