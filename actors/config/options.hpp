#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <cuactor/device/properties.hpp>
#include <cuactor/device/tuning/plan_options.hpp>

namespace spdlog {
class logger;
}

namespace cuactor {

struct RuntimeOptions {
  /// Gets the runtime's log. Without one nothing is logged, unless the environment variable
  /// `CUACTOR_LOG` names a level, such as `debug`, for standard error.
  std::shared_ptr<spdlog::logger> logger{};
};

/// How an isolated device runs its worker process.
struct IsolationOptions {
  /// The worker program. If empty, the environment variable `CUACTOR_WORKER` names it, or else the
  /// `cuactor-worker` that came with this library is found.
  std::string worker{};
  /// Keeps a second worker ready, so that a restart need not wait for one. On a GPU it holds a
  /// CUDA context's memory.
  bool standby = false;
  /// A worker that is this long over one request, call or start is killed and replaced.
  std::chrono::milliseconds hang_limit = std::chrono::seconds(60);
};

struct SupervisionOptions {
  /// A device that needs more restarts than this within `restart_period` is lost. So is one
  /// whose restarts fail this often in a row.
  std::size_t most_restarts = 3;
  std::chrono::milliseconds restart_period = std::chrono::seconds(60);
  /// A restart that takes longer, its `on_restart` hooks included, loses the device.
  std::chrono::milliseconds restart_limit = std::chrono::minutes(5);
  /// A stream that is this long over one request shows in `Health::stalled`.
  std::chrono::milliseconds stall_limit = std::chrono::seconds(10);
};

/// What one stream may hold of requests that have not finished.
struct QueueLimits {
  std::size_t requests = 131072;
  /// The host memory of their copies. One copy that is larger than this goes alone.
  std::size_t bytes = std::size_t{4} << 30U;
};

/// What a stream holds against those limits, at one moment.
struct QueueLoad {
  std::size_t requests = 0;
  std::size_t bytes = 0;
};

/// How a stream's actor waits for requests and for the device.
enum class Waiting : std::uint8_t {
  adaptive,      ///< It spins for 200 µs after its last progress, and then naps or sleeps.
  always_awake,  ///< It spins, for the lowest latency. Each stream that was used takes a core.
  never_awake,   ///< It naps or sleeps at once, for the least CPU time.
};

/// What a device records of its requests. By default that is nothing, and costs nothing.
struct ObservingOptions {
  /// Counts and times every request, for `DeviceStatistics::requests` and `prometheus_text`.
  bool metrics = false;
  /// How many of the latest requests `trace_json` shows. Each takes about 300 bytes.
  std::size_t trace_length = 0;
  /// Names the device in metrics and traces. By default its backend and ordinal, as in "cuda:0".
  std::string label{};
  /// The requests of clients with further names are counted together, as the client "(other)".
  std::size_t most_clients = 64;
};

struct DeviceOptions {
  Backend backend = Backend::cuda;
  /// Which GPU, as CUDA counts them. The mock has one, unless a `testing::Controller` says more.
  int ordinal = 0;
  /// How many streams `Device::stream` hands out in turn, the default stream included.
  std::size_t streams = 8;
  /// The most requests that one stream has launched and not yet seen finished. The rest wait in its
  /// backlog. Keep it well under the thousand or so launches at which CUDA's queue blocks.
  std::size_t launch_window = 128;
  /// The most plans that the device keeps. The least recently used one goes first.
  std::size_t plan_cache_size = 256;
  /// The most device memory, in bytes, for tensors and workspace. Zero stands for all of it, which
  /// is 8 GiB on the mock.
  std::size_t memory_limit = 0;
  /// The most pinned host memory, in bytes, in use and cached together.
  std::size_t pinned_limit = std::size_t{4} << 30U;
  PlanOptions plans{};
  /// The most modules that `Device::compile` remembers. The least recently asked for goes first.
  std::size_t module_cache_size = 64;
  /// A folder in which `Device::compile` keeps its results for other processes. Empty for none.
  std::string module_cache_folder{};
  /// The GPU that the mock stands for when it compiles, chooses and checks the user's kernels.
  int mock_compute_capability = 90;
  /// Runs the device's work in a child process, which is replaced after a kernel fault.
  bool isolated = false;
  IsolationOptions isolation{};
  SupervisionOptions supervision{};
  /// For each stream, unless it is a client with limits of its own.
  QueueLimits queue{};
  /// Launches recurring runs of brief requests as graphs, which is several times faster.
  bool automatic_graphs = true;
  Waiting waiting = Waiting::adaptive;
  ObservingOptions observing{};
};

struct ClientOptions {
  /// For errors, health, metrics and traces. No other client of the device may have it.
  std::string name{};
  /// By default, `DeviceOptions::queue`.
  std::optional<QueueLimits> queue{};
  /// The most device memory, in bytes, for the tensors and graphs that it makes and its requests'
  /// workspace. Zero for no limit of its own.
  std::size_t memory_limit = 0;
  Priority priority = Priority::normal;
};

struct ShutdownOptions {
  /// Whether requests that have not started still run. If not, they fail with `shut_down`.
  bool drain = true;
  /// When this has passed, every unfinished request fails with `shut_down`.
  std::chrono::milliseconds timeout = std::chrono::seconds(10);
};

}  // namespace cuactor
