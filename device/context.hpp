#pragma once

// The one interface at which the mock and CUDA meet.

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include <cuactor/base/fork_guard.hpp>
#include <cuactor/base/result.hpp>
#include <cuactor/device/memory/block_pool.hpp>
#include <cuactor/device/memory/spare_blocks.hpp>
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

/// A block of memory that goes back to its pool, on any thread, when its last owner is dropped.
/// It keeps its context alive. Owners hold it until the device is done with it.
using Memory = std::shared_ptr<void>;

/// The device memory that one client may hold, and does.
struct MemoryQuota {
  std::string owner{};
  std::size_t limit = 0;
  std::atomic<std::size_t> live_bytes{0};
};

/// One device: its memory and the source of its streams and events. Thread-safe.
class Context : public std::enable_shared_from_this<Context> {
 public:
  static Result<std::shared_ptr<Context>> open(const ContextOptions& options);
  virtual ~Context() = default;

  [[nodiscard]] const DeviceProperties& properties() const { return properties_; }
  [[nodiscard]] const PlanOptions& plan_options() const { return plan_options_; }
  Timings& timings() { return timings_; }

  /// Points the calling thread, which must be one of the runtime's own, at this device. Streams,
  /// events and plans are made and used on such threads only.
  virtual Result<void> bind_thread() = 0;
  virtual Result<std::unique_ptr<DeviceStream>> make_stream(Priority priority) = 0;
  /// An idle stream for background work, which must leave it idle.
  virtual Result<std::shared_ptr<DeviceStream>> borrow_stream() = 0;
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

  /// Set if the device's work runs in another process.
  virtual RemoteDispatcher* dispatcher() { return nullptr; }
  /// That process's ID, or zero.
  [[nodiscard]] virtual int worker_process() const { return 0; }
  /// Ends that process at once, so that every call on this context fails with `cause`, also one
  /// that is waiting. It does not wait itself.
  virtual void interrupt(const Error& /*cause*/) {}
  /// Makes whole pages that another process shares serve as pinned memory, until `unpin`.
  virtual Result<void> pin(void* /*pages*/, std::size_t /*bytes*/) { return {}; }
  /// May wait for running work.
  virtual Result<void> unpin(void* /*pages*/) { return {}; }

  /// Device memory, aligned to 256 bytes, for work that is ordered after this point of `stream`.
  /// It counts against `quota`, if there is one. With `again`, it is the spare block at that
  /// address if there is one, and in any case becomes a spare block when it is freed.
  Result<Memory> allocate(std::size_t bytes, DeviceStream& stream,
                          std::shared_ptr<MemoryQuota> quota = nullptr,
                          std::optional<void*> again = std::nullopt);
  [[nodiscard]] bool has_spare(std::span<void* const> blocks) const {
    return spare_.has_all(blocks);
  }
  /// The same for a trial that can be done without. It takes at most a quarter of what is free, so
  /// that requests seldom go short because of it.
  Result<Memory> allocate_spare(std::size_t bytes, DeviceStream& stream);
  /// Host memory that the device can copy to and from directly.
  Result<Memory> allocate_pinned(std::size_t bytes);
  /// Whether the other's pinned memory serves this context too. `other` may be null.
  [[nodiscard]] bool shares_pinned_with(const Context* other) const {
    return other != nullptr && other->pinned_ == pinned_;
  }
  /// Gives cached memory of both kinds back to the system. May wait for running work.
  void trim();

  [[nodiscard]] std::size_t memory_limit() const { return memory_limit_; }
  [[nodiscard]] std::size_t live_bytes() const { return live_bytes_; }
  /// Device memory in use or cached.
  [[nodiscard]] std::size_t reserved_bytes() const {
    return live_bytes_ + spare_.bytes() + cached_bytes();
  }
  [[nodiscard]] std::size_t live_pinned_bytes() const { return pinned_->live_bytes(); }
  [[nodiscard]] std::size_t reserved_pinned_bytes() const { return pinned_->reserved_bytes(); }

  // What follows lies beneath `allocate`, and knows no limit. A worker process serves its parent
  // from it, and the parent keeps the limit.

  /// Null when the device has no room, even after the pool gave back what it could.
  virtual Result<void*> take_memory(std::size_t bytes, DeviceStream& stream) = 0;
  virtual void return_memory(void* address, std::size_t bytes) noexcept = 0;
  virtual void trim_memory() = 0;
  /// What the device could still give, the limit aside.
  virtual std::size_t free_bytes() = 0;
  /// Zero if only the size of the device bounds its memory.
  [[nodiscard]] std::size_t own_limit() const { return has_own_limit_ ? memory_limit_ : 0; }
  /// What the parent has in use, for `allocate_spare` to leave alone.
  void set_parents_bytes(std::size_t bytes) { parents_bytes_ = bytes; }

 protected:
  Context(DeviceProperties properties, const ContextOptions& options,
          std::shared_ptr<BlockPool> pinned);
  /// Before a trim, and in a destructor.
  void return_spares() { return_all(spare_.take_all()); }

 private:
  /// What the pool holds beyond the blocks that were taken from it. For any thread.
  [[nodiscard]] virtual std::size_t cached_bytes() const { return 0; }
  Result<void*> take_within_limit(std::size_t bytes, DeviceStream& stream, void* spare);
  /// Whether there were any.
  bool return_all(const SpareBlocks::Blocks& blocks);
  std::size_t available_bytes();
  Error out_of_memory(std::size_t bytes);

  ForkGuard fork_guard_;
  DeviceProperties properties_;
  PlanOptions plan_options_;
  Timings timings_;
  std::size_t memory_limit_;
  /// Whether the limit is ours to keep, rather than the size of the device.
  bool has_own_limit_;
  std::atomic<std::size_t> live_bytes_{0};
  std::atomic<std::size_t> parents_bytes_{0};
  std::shared_ptr<BlockPool> pinned_;
  SpareBlocks spare_;
};

}  // namespace cuactor::detail
