#pragma once

#include <memory>
#include <mutex>

#include <cuactor/base/fork_guard.hpp>
#include <cuactor/serving/repository/repository_record.hpp>

namespace cuactor::detail::serving {

/// What the copies of a `Repository` share. Its actors hold only the record, so this is destroyed
/// with the last copy. Thread-safe.
class RepositoryState {
 public:
  explicit RepositoryState(const RepositoryOptions& options);
  RepositoryState(const RepositoryState&) = delete;
  RepositoryState& operator=(const RepositoryState&) = delete;
  ~RepositoryState();

  /// Opens the shared device, and starts the actor. Once.
  Result<void> start();
  void submit(ModelOperations operations) const;
  void shutdown(const ShutdownOptions& options);

  /// Fails in a forked child, which must not touch the record.
  [[nodiscard]] Result<void> usable() const;
  [[nodiscard]] RepositoryRecord& record() const { return *record_; }

 private:
  std::shared_ptr<void> take_system();
  void shut_down_in_background(const ShutdownOptions& options);

  ForkGuard fork_guard_;
  std::shared_ptr<RepositoryRecord> record_;
  std::mutex mutex_;
  /// The actor system, until the shutdown takes it.
  std::shared_ptr<void> system_;
};

/// The library's way into a repository.
struct Repositories {
  static RepositoryState& state(const Repository& repository) { return *repository.state_; }
};

}  // namespace cuactor::detail::serving
