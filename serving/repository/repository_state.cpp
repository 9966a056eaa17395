#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/serving/repository/repository_actor.hpp>
#include <cuactor/serving/repository/repository_state.hpp>

#if CAF_MAJOR_VERSION >= 1
#include <caf/init_global_meta_objects.hpp>
#endif

namespace cuactor::detail::serving {
namespace {

/// What the actors get to end in, once their devices are closed.
constexpr std::chrono::seconds repository_grace{5};

bool register_repository_mail() {
  register_mail_types();
#if CAF_MAJOR_VERSION >= 1
  static_assert(caf::id_block::cuactor_mail::end <= caf::id_block::cuactor_repository::begin);
  static_assert(caf::id_block::cuactor_repository::end <= CUACTOR_CAF_FIRST_TYPE_ID + 100);
  [[maybe_unused]] static const bool done =
      (caf::init_global_meta_objects<caf::id_block::cuactor_repository>(), true);
#endif
  return true;
}

// CAF's table of types must not change under a running system, so this cannot wait for `start`.
[[maybe_unused]] const bool repository_mail_is_registered = register_repository_mail();

void stop_repository(RepositoryRecord& record, std::shared_ptr<void> system,
                     const ShutdownOptions& options) {
  Strand::step_aside();
  const Clock::time_point deadline = deadline_after(options.timeout);
  const std::vector<VersionRef> versions = record.table.close();
  send_typed<RepositoryHandle>(record.actor, StopRepository{});
  if (options.drain && !record.running.wait_until_empty(deadline)) {
    record.log.warn("the repository's shutdown timed out, and fails the runs that are left");
  }
  for (const VersionRef& version : versions) {
    version->refuse(repository_has_shut_down());
  }
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  record.slots.close({.drain = false, .timeout = std::max(left, std::chrono::milliseconds(1))});

  if (record.running.wait_until_empty(deadline_after(repository_grace))) {
    static_cast<void>(catch_refused_thread([&] { std::thread([&] { system = nullptr; }).join(); }));
  } else {
    record.log.error("a model's load did not end, and is left running");
    record.actor.kill();  // So that its operations settle.
    record.running.wait_until_empty(deadline_after(repository_grace));
  }
  if (system) {
    keep_for_good(std::move(system));
  }
  record.watchers.close();
  Strand::wait_until_idle(*record.continuations,
                          std::max(deadline, deadline_after(std::chrono::seconds(1))));
}

}  // namespace

RepositoryState::RepositoryState(const RepositoryOptions& options)
    : record_(std::make_shared<RepositoryRecord>(options)) {}

RepositoryState::~RepositoryState() {
  // An actor can drop the last copy with a function of the application's, and must not wait.
  if (usable() && (is_in_actor() || thread_role == ThreadRole::stream_actor)) {
    shut_down_in_background({});
  } else {
    shutdown({});
  }
}

Result<void> RepositoryState::start() {
  register_repository_mail();  // A static repository may start before the library has done so.
  CUACTOR_TRY(record_->slots.shared()->open());
  return on_passing_thread([this]() -> Result<void> {
    std::shared_ptr<OwnSystem> own;
    CUACTOR_TRY(catch_refused_thread([&] { own = std::make_shared<OwnSystem>(); }));
    system_ = own;
    CUACTOR_TRY(spawn_on_own_thread<RepositoryActor>(own->system, record_));
    record_->running.enter();
    return {};
  });
}

void RepositoryState::submit(ModelOperations operations) const {
  if (!operations.empty()) {
    send_typed<RepositoryHandle>(record_->actor, StartOperations{std::move(operations)});
  }
}

void RepositoryState::shutdown(const ShutdownOptions& options) {
  if (!usable()) {  // A forked child has none of the threads to wait for.
    keep_for_good(std::move(system_));
    keep_for_good(record_);
  } else if (working_for == record_.get()) {  // It would wait for its own caller.
    shut_down_in_background(options);
  } else {
    stop_repository(*record_, take_system(), options);
  }
}

std::shared_ptr<void> RepositoryState::take_system() {
  const std::scoped_lock lock(mutex_);
  return std::move(system_);
}

void RepositoryState::shut_down_in_background(const ShutdownOptions& options) {
  ThreadPool::for_continuations().post(
      [record = record_, system = take_system(), options]() mutable {
        stop_repository(*record, std::move(system), options);
      });
}

Result<void> RepositoryState::usable() const {
  return fork_guard_.is_inherited() ? ForkGuard::inherited() : Result<void>{};
}

}  // namespace cuactor::detail::serving
