#pragma once

// The one interface at which the mock and CUDA meet.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include <cuactor/base/result.hpp>
#include <cuactor/device/memory/device_allocator.hpp>
#include <cuactor/device/memory/pinned_allocator.hpp>
#include <cuactor/device/properties.hpp>
#include <cuactor/device/tuning/plan_options.hpp>
#include <cuactor/device/tuning/timings.hpp>

namespace cuactor::detail {

class RemoteDispatcher;
class DeviceModule;
class DeviceStream;
struct Code;

/// A point in a device stream's work. One that was never recorded is complete.
class DeviceEvent {
 public:
  virtual ~DeviceEvent() = default;
  /// Whether the device has passed the point. Gives `device_lost` after a fault.
  virtual Result<bool> query() = 0;
  /// Both events are timed, and have been passed.
  virtual Result<std::chrono::nanoseconds> time_since(DeviceEvent& earlier) = 0;
};

/// Captured work, ready to launch. One thread uses it at a time.
class DeviceGraph {
 public:
  virtual ~DeviceGraph() = default;
  /// Whether the step was `to_be_patched`, and calls no library.
  [[nodiscard]] virtual bool can_patch(std::size_t /*step*/) const { return false; }
  /// Gives such a step the arguments that `enqueue` passes, for later launches. Nothing reaches
  /// `stream`. It fails if `enqueue` launches other kernels, and the graph is then of no use.
  virtual Result<void> patch(DeviceStream& /*stream*/, std::size_t /*step*/,
                             const std::function<Result<void>(DeviceStream&)>& /*enqueue*/) {
    return Error{ErrorCode::unsupported, "the graph cannot be patched"};
  }
};

/// What a CUDA stream lends to the user's own code.
enum class Native : std::uint8_t { stream, cudnn, cublas_lt };

/// An in-order queue of device work. One thread uses it at a time. Only `synchronize` waits.
class DeviceStream {
 public:
  virtual ~DeviceStream() = default;
  [[nodiscard]] virtual Backend backend() const = 0;
  virtual Result<void> record(DeviceEvent& event) = 0;
  /// Makes later work wait for the event's latest recording.
  virtual Result<void> wait(DeviceEvent& event) = 0;
  /// Each side is device or pinned memory.
  virtual Result<void> copy(void* to, const void* from, std::size_t bytes) = 0;
  virtual Result<void> zero(void* to, std::size_t bytes) = 0;
  virtual Result<void> launch(DeviceGraph& graph) = 0;
  virtual Result<void> synchronize() = 0;

  virtual Result<void*> native(Native /*handle*/) { return nullptr; }
  /// Gives and clears the error that a launch by the user's own code left on this thread.
  virtual Result<void> take_launch_error() { return {}; }
  /// Makes later work use new library handles. The old ones, which may be null, are to be dropped
  /// once the stream has finished its earlier work.
  virtual std::shared_ptr<void> renew_handles() { return nullptr; }
  /// Set if the work runs in another process.
  virtual RemoteDispatcher* dispatcher() { return nullptr; }
};

/// A part of a graph that is being captured.
struct CaptureStep {
  /// The earlier steps that it follows.
  std::span<const std::size_t> after;
  /// May be called more than once.
  std::function<Result<void>(DeviceStream&)> enqueue;
  bool to_be_patched = false;
};

struct ContextOptions {
  Backend backend = Backend::cuda;
  int ordinal = 0;
  std::size_t memory_limit = 0;  ///< Zero stands for all that the device has.
  std::size_t pinned_limit = 0;
  PlanOptions plans{};
  int mock_compute_capability = 90;
};

/// Takes a sentence for the user on why a device is about to take long to open.
using SlowStartHandler = std::function<void(const std::string& notice)>;

/// The worker process that runs an isolated device's work. Thread-safe.
class WorkerControl {
 public:
  virtual ~WorkerControl() = default;
  virtual RemoteDispatcher& dispatcher() = 0;
  /// Zero once it is gone.
  [[nodiscard]] virtual int process_id() const = 0;
  /// Ends it at once, so that every call on its context fails with `cause`, also one that is
  /// waiting. It does not wait itself.
  virtual void interrupt(const Error& cause) = 0;
};

/// One open device. It makes streams, events, graphs and modules, and has an allocator for each
/// kind of memory. Thread-safe.
class Context {
 public:
  /// If the driver will have to compile cuactor's kernels from PTX, which can take minutes, this
  /// first calls `on_slow_start` on the calling thread.
  static Result<std::shared_ptr<Context>> open(const ContextOptions& options,
                                               const SlowStartHandler& on_slow_start = nullptr);
  virtual ~Context() = default;

  [[nodiscard]] const DeviceProperties& properties() const { return properties_; }
  [[nodiscard]] const PlanOptions& plan_options() const { return plan_options_; }
  Timings& timings() { return timings_; }
  [[nodiscard]] DeviceAllocator& memory() const { return *memory_; }
  [[nodiscard]] PinnedAllocator& pinned() const { return *pinned_; }
  /// Null unless the device's work runs in another process.
  virtual WorkerControl* worker() { return nullptr; }

  /// Points the calling thread, which must be one of the runtime's own, at this device. Streams,
  /// events and plans are made and used on such threads only, or within `run_bound`.
  virtual Result<void> bind_thread() = 0;
  /// Calls `work` with any thread pointed at this device, and then leaves the thread's CUDA state
  /// as it was. Where it could not, it fails without calling `work`.
  virtual Result<void> run_bound(const std::function<void()>& work) {
    work();
    return {};
  }
  virtual Result<std::unique_ptr<DeviceStream>> make_stream(Priority priority) = 0;
  /// An idle stream for background work, which must leave it idle. It waits out a brief shortage.
  virtual Result<std::shared_ptr<DeviceStream>> borrow_stream();
  virtual Result<std::unique_ptr<DeviceEvent>> make_event() = 0;
  /// Unlike other events, it can be used and dropped on any thread.
  virtual Result<std::unique_ptr<DeviceEvent>> make_timed_event() = 0;
  /// Makes a graph of what the steps enqueue, and runs none of it. That may be `spare`, changed,
  /// which is cheaper and leaves its earlier launches alone. `spare` may be null.
  virtual Result<std::shared_ptr<DeviceGraph>> capture(std::span<const CaptureStep> steps,
                                                       std::shared_ptr<DeviceGraph> spare) = 0;
  /// The same for a stream's actor, with the library handles that its stream has made already.
  virtual Result<std::shared_ptr<DeviceGraph>> capture_on(DeviceStream& /*stream*/,
                                                          std::span<const CaptureStep> steps) {
    return capture(steps, nullptr);
  }
  /// Loads every kernel of checked code, and corrects their limits. Null on a device that runs
  /// host twins instead.
  virtual Result<std::unique_ptr<DeviceModule>> load(Code& code) = 0;

  /// Makes whole pages that another process shares serve as pinned memory, until `unpin`.
  virtual Result<void> pin(void* /*pages*/, std::size_t /*bytes*/) { return {}; }
  /// May wait for running work.
  virtual Result<void> unpin(void* /*pages*/) { return {}; }

 protected:
  Context(DeviceProperties properties, const ContextOptions& options,
          std::unique_ptr<MemoryResource> memory, std::shared_ptr<PinnedAllocator> pinned);

 private:
  DeviceProperties properties_;
  PlanOptions plan_options_;
  Timings timings_;
  std::shared_ptr<DeviceAllocator> memory_;
  std::shared_ptr<PinnedAllocator> pinned_;
};

}  // namespace cuactor::detail
