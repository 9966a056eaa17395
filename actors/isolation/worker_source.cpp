#include <algorithm>
#include <chrono>
#include <mutex>
#include <utility>
#include <vector>

#include <cuactor/actors/isolation/program.hpp>
#include <cuactor/actors/isolation/remote_context.hpp>
#include <cuactor/actors/isolation/worker_source.hpp>
#include <cuactor/base/async/timers.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/base/shortage.hpp>

namespace cuactor::detail {
namespace isolation {
namespace {

/// A process that makes a CUDA context holds up the driver calls of others, so a standby leaves the
/// new worker a head start.
constexpr std::chrono::milliseconds refill_delay{100};
/// So that standbys that keep dying cost little.
constexpr Backoff first_replacement(std::chrono::milliseconds(500), std::chrono::seconds(8));

/// The workers of one device. A standby's thread may hold it a moment longer than its source does.
class WorkerSet : public std::enable_shared_from_this<WorkerSet> {
 public:
  WorkerSet(ContextOptions context, IsolationOptions options, Log log)
      : context_(std::move(context)),
        options_(std::move(options)),
        log_(std::move(log)),
        program_(find_worker(options_.worker)) {}

  Result<std::shared_ptr<Context>> open(const WorkerSource::OnLoss& on_loss) {
    CUACTOR_TRY(program_);
    // One worker at a time has the shared memory pinned.
    if (const std::shared_ptr<WorkerLink> earlier = active()) {
      earlier->dismiss();
      static_cast<void>(earlier->wait_until_gone());
    }
    for (;;) {
      bool was_standby = false;
      const Result<std::shared_ptr<WorkerLink>> link = appoint(was_standby);
      CUACTOR_TRY(link);
      Result<wire::Ready> ready = (*link)->take_over(on_loss);
      if (ready) {
        refill_standby();
        return make_remote_context(std::make_shared<Remote>(*link, shared_, std::move(*ready)),
                                   context_, pinned_);
      }
      if (!was_standby) {
        return ready.error();
      }
    }
  }

  void close() {
    std::unique_lock lock(mutex_);
    closed_ = true;
    const std::vector<std::shared_ptr<WorkerLink>> links = links_;
    lock.unlock();
    std::ranges::for_each(links, &WorkerLink::dismiss);
    std::ranges::for_each(links, &WorkerLink::join);
    if (shared_) {
      shared_->close_descriptor();
    }
  }

 private:
  std::shared_ptr<WorkerLink> active() {
    const std::scoped_lock lock(mutex_);
    return active_;
  }

  Result<std::shared_ptr<WorkerLink>> appoint(bool& was_standby) {
    const std::scoped_lock lock(mutex_);
    if (closed_) {
      return Error{ErrorCode::shut_down, "the device has closed its worker"};
    }
    if (!shared_) {
      CUACTOR_TRY(make_shared_memory());
    }
    was_standby = standby_ != nullptr;
    auto link = was_standby ? std::exchange(standby_, nullptr) : start({}, nullptr);
    active_ = link ? *link : nullptr;
    return link;
  }

  Result<void> make_shared_memory() {
    const Result<std::shared_ptr<SharedMemory>> made = SharedMemory::make(context_.pinned_limit);
    CUACTOR_TRY(made);
    pinned_ = std::make_shared<PinnedAllocator>(
        BlockPool::Source{[shared = *made](std::size_t bytes) { return shared->take(bytes); },
                          [shared = *made](void* block) { shared->give_back(block); }},
        context_.pinned_limit);
    shared_ = *made;
    return {};
  }

  Result<std::shared_ptr<WorkerLink>> start(std::chrono::milliseconds delay,
                                            WorkerLink::OnLoss on_loss) {
    std::erase_if(links_, [](const auto& link) { return link->has_finished(); });
    links_.reserve(links_.size() + 1);
    auto link = WorkerLink::start(
        {*program_, {context_, shared_->size()}, shared_->descriptor(), options_.hang_limit, log_},
        delay, std::move(on_loss));
    if (link) {
      links_.push_back(*link);
    }
    return link;
  }

  void refill_standby() {
    const std::scoped_lock lock(mutex_);
    replacement_ = first_replacement;
    start_standby(refill_delay);
  }

  /// For a standby that has died or could not start. One that `open` has taken is left to that.
  void replace_standby(const Error& cause) {
    const std::scoped_lock lock(mutex_);
    if (standby_ && !standby_->status()) {
      log_.warn(fmt::format("the standby worker is replaced: {}", cause.message));
      start_standby(std::chrono::ceil<std::chrono::milliseconds>(replacement_.next()));
    }
  }

  /// Under the lock.
  void start_standby(std::chrono::milliseconds delay) {
    if (!options_.standby || closed_ || (standby_ && standby_->status())) {
      return;
    }
    const auto link = start(delay, [workers = weak_from_this()](const Error& cause) {
      if (const std::shared_ptr<WorkerSet> self = workers.lock()) {
        self->replace_standby(cause);
      }
    });
    standby_ = link ? *link : nullptr;
    if (!link) {
      log_.warn(fmt::format("there is no standby worker for now: {}", link.error().message));
      Timers::of_process().add(Clock::now() + replacement_.next(), [workers = weak_from_this()] {
        if (const std::shared_ptr<WorkerSet> self = workers.lock()) {
          const std::scoped_lock lock(self->mutex_);
          self->start_standby({});
        }
      });
    }
  }

  const ContextOptions context_;
  const IsolationOptions options_;
  const Log log_;
  const Result<std::string> program_;

  std::mutex mutex_;
  bool closed_ = false;
  /// These two are set once, before the source closes.
  std::shared_ptr<SharedMemory> shared_;
  std::shared_ptr<PinnedAllocator> pinned_;
  std::shared_ptr<WorkerLink> active_;
  std::shared_ptr<WorkerLink> standby_;
  Backoff replacement_ = first_replacement;
  /// All whose threads may still run.
  std::vector<std::shared_ptr<WorkerLink>> links_;
};

class WorkerSetSource final : public WorkerSource {
 public:
  explicit WorkerSetSource(std::shared_ptr<WorkerSet> workers) : workers_(std::move(workers)) {}
  ~WorkerSetSource() override {  // NOLINT(bugprone-exception-escape): only when out of host memory
    if (fork_guard_.is_inherited()) {
      keep_for_good(std::move(workers_));
    } else {
      workers_->close();
    }
  }

  Result<std::shared_ptr<Context>> open(OnLoss on_loss) override {
    if (fork_guard_.is_inherited()) {
      return ForkGuard::inherited();
    }
    return guarded([&] { return workers_->open(on_loss); });
  }

  void close() override {
    if (!fork_guard_.is_inherited()) {
      workers_->close();
    }
  }

 private:
  ForkGuard fork_guard_;
  std::shared_ptr<WorkerSet> workers_;
};

}  // namespace
}  // namespace isolation

std::unique_ptr<WorkerSource> WorkerSource::make(const ContextOptions& context,
                                                 const IsolationOptions& isolation, Log log) {
  return std::make_unique<isolation::WorkerSetSource>(
      std::make_shared<isolation::WorkerSet>(context, isolation, std::move(log)));
}

}  // namespace cuactor::detail
