#include <algorithm>
#include <chrono>
#include <utility>

#include <unistd.h>

#include <cuactor/actors/device_actor.hpp>
#include <cuactor/actors/exit_hook.hpp>
#include <cuactor/actors/handles/caf_message.hpp>
#include <cuactor/actors/runtime_state.hpp>
#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/actors/state/hooks.hpp>
#include <cuactor/actors/watchdog.hpp>
#include <cuactor/base/async/strand.hpp>
#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/backends.hpp>

namespace cuactor::detail {
namespace {

using Devices = std::vector<std::shared_ptr<DeviceRecord>>;

/// What actors and plan builds get to end in, once their requests have been abandoned.
constexpr std::chrono::seconds grace{3};

Result<void> check(const DeviceOptions& options) {
  if (options.backend != Backend::cuda && options.backend != Backend::mock) {
    return invalid("backend is {}, which is no Backend", static_cast<int>(options.backend));
  }
  if (options.waiting > Waiting::never_awake) {
    return invalid("waiting is {}, which is no Waiting", static_cast<int>(options.waiting));
  }
  if (options.streams < 1 || options.streams > 1024) {
    return invalid("streams is {}, but must be from 1 to 1024", options.streams);
  }
  if (options.launch_window < 1) {
    return invalid("launch_window is 0, but must be at least 1");
  }
  if (std::ranges::any_of(options.plans.barred, &std::string::empty)) {
    return invalid("plans.barred holds an empty name, which would bar every route");
  }
  if (options.mock_compute_capability < 50 || options.mock_compute_capability > 999) {
    return invalid("mock_compute_capability is {}, but must be from 50 to 999, such as 90 for 9.0",
                   options.mock_compute_capability);
  }
  const SupervisionOptions& supervision = options.supervision;
  for (const auto& [name, time] :
       {std::pair("isolation.hang_limit", options.isolation.hang_limit),
        std::pair("supervision.restart_period", supervision.restart_period),
        std::pair("supervision.restart_limit", supervision.restart_limit),
        std::pair("supervision.stall_limit", supervision.stall_limit)}) {
    if (time.count() < 1) {
      return invalid("{} is {} ms, but must be at least 1", name, time.count());
    }
  }
  if (!options.isolated && (options.isolation.standby || !options.isolation.worker.empty())) {
    return invalid("isolation asks for a worker, but isolated is false");
  }
  return check_limits(options.queue);
}

/// Whether the devices' actors and background work have all ended by `deadline`.
bool stop(const Devices& devices, Phase phase, Clock::time_point deadline) {
  for (const auto& device : devices) {
    device->supervision().close(phase, runtime_has_shut_down());
    device->health().close();
    device->recovery().hooks().close();
    device->device_actor().send(Stop{});
  }
  return std::ranges::all_of(
      devices, [&](const auto& device) { return device->wait_until_released(deadline); });
}

}  // namespace

RuntimeState::RuntimeState(caf::actor_system* system, const RuntimeOptions& options)
    : log_(options),
      continuations_(std::make_shared<Gate>()),
      process_(getpid()),
      system_(system) {}

// Not in the constructor, which could not say that the system has refused a thread.
Result<void> RuntimeState::start_actor(const std::shared_ptr<DeviceRecord>& device,
                                       const std::shared_ptr<Promise<void>>& opened,
                                       const std::vector<ThreadReserve::Claim>& threads) {
  const std::scoped_lock lock(mutex_);
  if (is_shut_down_ || process_is_exiting()) {
    return runtime_has_shut_down();
  }
  if (system_ == nullptr) {
    register_caf_types();  // A static runtime may be opened before the library has done so.
    std::shared_ptr<OwnSystem> own;
    CUACTOR_TRY(catch_refused_thread([&] { own = std::make_shared<OwnSystem>(); }));
    system_ = &own->system;
    own_system_ = std::move(own);
  }
  device->hosted_actors().open(*system_);
  CUACTOR_TRY(spawn_on_own_thread<DeviceActor>(*system_, device->hold(), opened));
  devices_.push_back(device);
  threads_ = threads;
  return {};
}

Result<void> RuntimeState::install(std::shared_ptr<Hooks> hooks) {
  if (process_ != getpid()) {
    return ForkGuard::inherited();
  }
  const std::scoped_lock lock(mutex_);
  if (is_shut_down_) {
    return runtime_has_shut_down();
  }
  if (hooks_) {
    return invalid("the runtime has had a controller already");
  }
  if (!devices_.empty()) {
    return invalid("the runtime has opened a {} device already, but the controller must come first",
                   to_string(devices_.front()->options().backend));
  }
  hooks_ = std::move(hooks);
  return {};
}

std::shared_ptr<Hooks> RuntimeState::hooks() {
  const std::scoped_lock lock(mutex_);
  return hooks_;
}

Result<std::shared_ptr<DeviceRecord>> RuntimeState::open(const DeviceOptions& asked) {
  if (process_ != getpid()) {
    return ForkGuard::inherited();
  }
  CUACTOR_TRY(check(asked));
  const std::shared_ptr<Hooks> test = hooks();
  if (!test && asked.backend == Backend::mock) {
    CUACTOR_TRY(check_ordinal({.backend = asked.backend, .ordinal = asked.ordinal}, 1));
  }
  const Result<DeviceOptions> options = test ? test->adapt(asked) : asked;
  CUACTOR_TRY(options);
  auto device = std::make_shared<DeviceRecord>(*options, log_, continuations_, test);
  auto promise = std::make_shared<Promise<void>>(nullptr);
  const Future<void> opened = Futures::of(*promise);
  Result<std::vector<ThreadReserve::Claim>> threads = reserve_background_threads();
  CUACTOR_TRY(threads);
  CUACTOR_TRY(on_passing_thread([&] { return start_actor(device, promise, *threads); }));
  promise.reset();  // So that the future fails if the actors drop it.
  Futures::shared_state(opened)->block();
  if (!opened.get()) {
    if (stop({device}, Phase::cancelling, deadline_after(grace))) {
      const std::scoped_lock lock(mutex_);
      std::erase(devices_, device);
    }
    return opened.get().error();
  }
  renew_exit_hook();
  start_watchdog(device);
  if (test) {
    test->opened(device);
  }
  return device;
}

// No lock is held while waiting, since a continuation that is waited for may call this too.
void RuntimeState::shutdown(const ShutdownOptions& options) {
  if (process_ != getpid()) {  // A forked child has none of the threads to wait for.
    keep_for_good(std::move(own_system_));
    return;
  }
  std::unique_lock lock(mutex_);
  is_shut_down_ = true;
  const Devices devices = devices_;
  lock.unlock();

  // It would wait for its own caller.
  if (thread_role == ThreadRole::stream_actor ||
      std::ranges::any_of(devices,
                          [](const auto& device) { return device->recovery().is_in_hook(); })) {
    ThreadPool::for_continuations().post(
        [self = shared_from_this(), options] { self->shutdown(options); });
    return;
  }
  Strand::step_aside();
  const Clock::time_point deadline = deadline_after(options.timeout);
  if (const std::shared_ptr<Hooks> test = hooks()) {
    test->shutting_down(options.drain, deadline);
  }
  for (const auto& device : devices) {
    device->hosted_actors().close(options.drain);
  }
  for (const auto& device : devices) {
    if (options.drain) {
      device->hosted_actors().wait_until_ended(deadline);
      device->supervision().await_service(deadline);  // Held requests are drained too.
    }
  }
  bool stopped = stop(devices, options.drain ? Phase::draining : Phase::cancelling, deadline);
  if (!stopped) {
    log_.warn("shutdown timed out, and fails the requests that are left");
    stopped = stop(devices, Phase::abandoning, deadline_after(grace));
  }

  lock.lock();
  devices_.clear();
  std::shared_ptr<void> own_system = std::move(own_system_);
  const std::vector<ThreadReserve::Claim> threads = std::exchange(threads_, {});
  lock.unlock();
  if (!stopped) {
    log_.error("an actor or a plan build did not end, and is left running");
  } else if (own_system) {
    static_cast<void>(
        catch_refused_thread([&] { std::thread([&] { own_system = nullptr; }).join(); }));
  }
  // Destroying it would wait for an actor that is stuck in the driver, or has no thread to run on.
  if (own_system) {
    keep_for_good(std::move(own_system));
  }
  Strand::wait_until_idle(*continuations_,
                          std::max(deadline, deadline_after(std::chrono::seconds(1))));
}

}  // namespace cuactor::detail
