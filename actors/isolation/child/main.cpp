// A worker's actors. The main thread reads the socket, and passes a stream's orders straight to it.

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cuactor/actors/isolation/child/reporter.hpp>
#include <cuactor/actors/isolation/child/stream_runner.hpp>
#include <cuactor/actors/isolation/codec.hpp>
#include <cuactor/actors/mail/caf.hpp>
#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/descriptor.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/base/shortage.hpp>
#include <cuactor/device/mock/mock_stream.hpp>

namespace cuactor {
namespace detail::isolation {
namespace {

/// Nothing restarts an actor here. The parent replaces the whole process.
template <class Function>
void or_fault(const Function& function) {
  try {
    function();
  } catch (...) {
    report_fault(current_exception_as_error());
  }
}

/// The worker's `CudnnActor`: it owns a stream, with its cuDNN and cuBLASLt handles. The parent
/// must be able to wake it, so it takes one long turn, and sleeps at its port and not its mailbox.
class WorkerStreamActor final : public DetachedActor {
 public:
  WorkerStreamActor(caf::actor_config& config, WorkerDevice* device, wire::Id call,
                    wire::StartStream order)
      : DetachedActor(config), device_(device), call_(call), order_(order) {}

  caf::behavior make_behavior() override {
    name_this_thread("cuactor-stream");
    answer(call_, guarded([this] { return start(); }));
    if (!runner_) {
      return {};
    }
    post(this, Turn{});
    return {[this](Turn) {
      or_fault([this] { runner_->run(); });
      quit();
    }};
  }

 private:
  void end() override { runner_.reset(); }

  Result<wire::Value> start() {
    CUACTOR_TRY(device_->context().bind_thread());
    Result<std::unique_ptr<DeviceStream>> stream = device_->context().make_stream(order_.priority);
    CUACTOR_TRY(stream);
    runner_ = std::make_shared<StreamRunner>(*device_, order_, std::move(*stream));
    device_->put(order_.stream, runner_);
    return wire::Done{};
  }

  WorkerDevice* device_;
  wire::Id call_;
  wire::StartStream order_;
  std::shared_ptr<StreamRunner> runner_;
};

/// The worker's `ContextActor`: it owns the context, starts streams, and hands out what is slow.
class WorkerContextActor final : public DetachedActor {
 public:
  using Opener = std::function<Result<std::unique_ptr<WorkerDevice>>(const wire::Open&)>;

  WorkerContextActor(caf::actor_config& config, Opener opener)
      : DetachedActor(config), opener_(std::move(opener)) {}

  caf::behavior make_behavior() override {
    name_this_thread("cuactor-context");
    return {[this](Serve& mail) {
      or_fault(
          [&] { std::visit([&](auto& body) { take(mail.order->call, body); }, mail.order->body); });
    }};
  }

 private:
  void take(wire::Id call, wire::Open& order) {
    answer(call, guarded([&]() -> Result<wire::Value> {
             Result<std::unique_ptr<WorkerDevice>> opened = opener_(order);
             CUACTOR_TRY(opened);
             device_ = std::move(*opened);
             return device_->describe();
           }));
  }
  void take(wire::Id call, wire::StartStream& order) {
    const auto actor = spawn_on_own_thread<WorkerStreamActor>(system(), device_.get(), call, order);
    if (!actor) {
      answer(call, actor.error());
    }
  }
  void take(wire::Id call, wire::Free& order) { answer(call, device_->serve(order)); }

  template <class Body>
  void take(wire::Id call, Body& order) {
    if constexpr (!std::same_as<Body, wire::Batch> && !std::same_as<Body, wire::Poison>) {
      ThreadPool::for_devices().post(
          [device = device_.get(), call, body = std::move(order)]() mutable {
            answer(call, guarded([&]() -> Result<wire::Value> {
                     CUACTOR_TRY(device->context().bind_thread());
                     return device->serve(body);
                   }));
          });
    }
  }

  Opener opener_;
  std::unique_ptr<WorkerDevice> device_;
};

/// Ends this process when the other one ends. One look would not do: a dying process loses its
/// children before it counts as ended, and takes signals until it is reaped.
void exit_after(pid_t process) {
  const int handle = static_cast<int>(syscall(SYS_pidfd_open, process, 0));
  if (handle >= 0) {
    start_detached_thread([handle] {
      for (pollfd ending{.fd = handle, .events = POLLIN}; poll(&ending, 1, -1) <= 0;) {
      }
      _exit(EXIT_FAILURE);
    }).value();
  } else if (kill(process, 0) != 0 && errno == ESRCH) {
    _exit(EXIT_FAILURE);
  }
}

void prepare_process() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // That misses an application that has ended already, or that started us through a script. A fork
  // of the application may keep the socket open.
  ucred application{};
  if (socklen_t size = sizeof application;
      getsockopt(wire::socket_descriptor, SOL_SOCKET, SO_PEERCRED, &application, &size) == 0 &&
      application.pid > 0 && application.pid != getppid()) {
    exit_after(application.pid);
  }
  for (const int signal : wire::ignored_signals) {
    static_cast<void>(std::signal(signal, SIG_IGN));
  }
  prctl(PR_SET_TIMERSLACK, 1000);  // The default makes each nap 50 µs longer.
  fcntl(wire::socket_descriptor, F_SETFD, FD_CLOEXEC);
  // A worker ends by SIGKILL, which would lose what kernels have printed.
  static_cast<void>(std::setvbuf(stdout, nullptr, _IOLBF, 0));
}

[[noreturn]] void serve_parent(const WorkerRegistry& registry,
                               std::span<const Kernel* const> kernels) {
  prepare_process();
  report(wire::own_hello());
  std::atomic<WorkerDevice*> device{nullptr};
  const WorkerContextActor::Opener opener = [&](const wire::Open& order) {
    auto opened = WorkerDevice::open(order, OpRegistry(registry, kernels));
    device = opened ? opened->get() : nullptr;
    return opened;
  };
  register_mail_types();
  OwnConfig config;
  std::optional<caf::actor_system> system;
  or_fault([&] {
    // The parent tries again after a shortage.
    catch_refused_thread([&] { system.emplace(config); }).value();
    const auto threads = reserve_background_threads().value();
    const caf::actor owner = spawn_on_own_thread<WorkerContextActor>(*system, opener).value();
    for (wire::Decoder decoder; decoder.receive(wire::socket_descriptor);) {
      follow_reports();
      while (std::optional<wire::Order> order = decoder.next_order().value()) {
        if (auto* batch = std::get_if<wire::Batch>(&order->body)) {
          device.load()->get<StreamRunner>(batch->stream)->post(order->call, std::move(*batch));
        } else if (const auto* freed = std::get_if<wire::Poison>(&order->body)) {
          std::memset(freed->block, garbage, freed->bytes);  // Here, before its next use.
        } else {
          post(owner, Serve{std::make_shared<wire::Order>(std::move(*order))});
        }
      }
    }
  });
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace
}  // namespace detail::isolation

bool started_as_worker(int argc, const char* const* argv) {
  struct stat file{};
  return argc == 2 && argv[1] == detail::wire::argument &&
         fstat(detail::wire::socket_descriptor, &file) == 0 && S_ISSOCK(file.st_mode);
}

int detail::worker_main_with(int argc, const char* const* argv, const WorkerRegistry& registry,
                             std::span<const Kernel* const> kernels) {
  if (started_as_worker(argc, argv)) {
    isolation::serve_parent(registry, kernels);
  }
  const wire::Hello hello = wire::own_hello();
  fmt::print(stderr,
             "This is a worker of cuactor {} (protocol {}). A device that is opened with "
             "`isolated = true` starts it; it does nothing when run by hand.\n",
             hello.version, hello.fingerprint);
  return 2;
}

int worker_main(int argc, const char* const* argv, const WorkerRegistry& registry) {
  return detail::worker_main_with(argc, argv, registry, {});
}

}  // namespace cuactor
