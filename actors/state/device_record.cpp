#include <algorithm>
#include <utility>

#include <cuactor/actors/isolation/worker_source.hpp>
#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/actors/state/hooks.hpp>
#include <cuactor/actors/state/observer.hpp>
#include <cuactor/base/async/scheduler_hook.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/queue/budget.hpp>

namespace cuactor::detail {
namespace {

ContextOptions for_context(const DeviceOptions& options) {
  return {.backend = options.backend,
          .ordinal = options.ordinal,
          .memory_limit = options.memory_limit,
          .pinned_limit = options.pinned_limit,
          .plans = options.plans,
          .mock_compute_capability = options.mock_compute_capability};
}

}  // namespace

DeviceRecord::DeviceRecord(const DeviceOptions& options, Log log,
                           std::shared_ptr<Gate> continuations, std::shared_ptr<Hooks> hooks)
    : options_(options),
      log_(std::move(log)),
      continuations_(std::move(continuations)),
      hooks_(std::move(hooks)),
      workers_(options.isolated ? WorkerSource::make(for_context(options), options.isolation, log_)
                                : nullptr),
      health_(continuations_),
      loader_(
          options.module_cache_size, options.module_cache_folder,
          [this](std::string_view message) { log_.warn(message); },
          [this] { return supervision_.phase() < Phase::cancelling ? Result<void>{} : status(); }),
      observer_(options.observing.metrics || options.observing.trace_length > 0
                    ? std::make_unique<Observer>(options.observing)
                    : nullptr) {}

DeviceRecord::~DeviceRecord() = default;

std::shared_ptr<Context> DeviceRecord::context() const {
  return supervision_.last_opened()->context();
}

Result<void> DeviceRecord::status() const {
  if (is_inherited()) {
    return ForkGuard::inherited();
  }
  return supervision_.phase() == Phase::open ? Result<void>{} : supervision_.reason();
}

Result<Pinned> DeviceRecord::take_pinned(std::size_t bytes) const {
  const std::shared_ptr<Context> latest = context();
  Result<Memory> memory = latest->pinned().allocate(bytes);
  CUACTOR_TRY(memory);
  return Pinned{std::move(*memory), bytes, &latest->pinned()};
}

void DeviceRecord::offload(std::function<void(const Result<BoundContext>&)> work) {
  std::shared_ptr<DeviceRecord> device = is_inherited() ? nullptr : hold_if_running();
  if (!device) {
    work(status().error());
    return;
  }
  // The next restart begins only when a hook has returned, so a hook's work cannot wait for it.
  const bool may_wait = !recovery().lets_pass(default_stream());
  auto task = [device = std::move(device), work = std::move(work), may_wait]() mutable {
    const Result<BoundContext> found = device->supervision_.await_context(may_wait);
    const Result<void> bound = found ? found->context->bind_thread() : found.error();
    work(bound ? found : bound.error());
    work = nullptr;
    renew_exit_hook();
  };
  SchedulerHook::post_in_turn(ThreadPool::for_devices(), std::move(task),
                              SchedulerHook::for_caller());
}

void DeviceRecord::destroy_elsewhere(std::shared_ptr<void> object) {
  {
    const std::scoped_lock lock(discarded_mutex_);
    discarded_.push_back(std::move(object));
    if (discarded_.size() > 1) {
      return;
    }
  }
  offload([this](const Result<BoundContext>& /*bound*/) {
    std::unique_lock lock(discarded_mutex_);
    for (; !discarded_.empty(); discarded_.pop_front()) {
      std::shared_ptr<void> next = std::move(discarded_.front());
      lock.unlock();
      next.reset();
      lock.lock();
    }
  });
}

void DeviceRecord::report_loss(std::uint64_t generation, const Error& cause) {
  if (const auto current = supervision_.current(); current->number() == generation) {
    supervision_.fail(*current, cause, Failure::device);
  }
}

Result<std::shared_ptr<Context>> DeviceRecord::open_context(
    const std::shared_ptr<Generation>& generation) {
  const auto on_loss = [device = weak_from_this(),
                        ended = std::weak_ptr(generation)](const Error& cause) {
    // Elsewhere, since these may be the last owners of the thread that calls this.
    ThreadPool::for_devices().post([device, ended, cause] {
      const std::shared_ptr<DeviceRecord> alive = device.lock();
      if (const std::shared_ptr<Generation> lost = ended.lock(); alive && lost) {
        alive->supervision_.fail(*lost, cause, Failure::device);
      }
    });
  };
  const auto warn = [this](const std::string& notice) { log().warn(notice); };
  Result<std::shared_ptr<Context>> context = workers_ ? workers_->open(on_loss)
                                             : hooks_ ? hooks_->open_context(for_context(options_))
                                                      : Context::open(for_context(options_), warn);
  if (context && generation->number() == 1) {
    properties_ = (*context)->properties();
  }
  return context;
}

void DeviceRecord::end_workers() {
  if (workers_) {
    workers_->close();
  }
}

std::shared_ptr<DeviceRecord> DeviceRecord::hold() {
  holds_.enter();
  return held();
}

std::shared_ptr<DeviceRecord> DeviceRecord::hold_if_running() {
  const bool is_running = holds_.enter_if([this](bool is_released) {
    const Phase phase = supervision_.phase();
    return phase == Phase::open || (phase == Phase::draining && !is_released);
  });
  return is_running ? held() : nullptr;
}

std::shared_ptr<DeviceRecord> DeviceRecord::held() {
  return {this, [self = shared_from_this()](DeviceRecord* /*record*/) { self->holds_.leave(); }};
}

}  // namespace cuactor::detail
