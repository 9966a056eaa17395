#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include <cuactor/actors/config/log.hpp>
#include <cuactor/actors/config/options.hpp>
#include <cuactor/actors/mail/mail.hpp>
#include <cuactor/actors/state/health_monitor.hpp>
#include <cuactor/actors/state/hosted_actors.hpp>
#include <cuactor/actors/state/recovery.hpp>
#include <cuactor/actors/state/stream_table.hpp>
#include <cuactor/actors/state/supervision.hpp>
#include <cuactor/base/fork_guard.hpp>
#include <cuactor/base/gate.hpp>
#include <cuactor/messages/custom/loader.hpp>
#include <cuactor/messages/tensor/host_buffer.hpp>

namespace cuactor::detail {

class Hooks;
class Observer;
class WorkerSource;

/// The part of a device that outlives its actors. Handles and buffers keep it alive. Thread-safe.
class DeviceRecord final : public DeviceServices,
                           public std::enable_shared_from_this<DeviceRecord> {
 public:
  DeviceRecord(const DeviceOptions& options, Log log, std::shared_ptr<Gate> continuations,
               std::shared_ptr<Hooks> hooks);
  ~DeviceRecord() override;
  static DeviceRecord& of(const SubmitQueue& queue) {
    return static_cast<DeviceRecord&>(queue.services());
  }

  [[nodiscard]] const DeviceProperties& properties() const override { return properties_; }
  [[nodiscard]] bool is_isolated() const override { return options_.isolated; }
  [[nodiscard]] std::uint64_t generation() const override { return supervision_.number(); }
  [[nodiscard]] std::shared_ptr<Context> context() const override;
  KeptTensors& kept() override { return recovery_.kept(); }
  void offload(std::function<void(const Result<BoundContext>&)> work) override;
  void report_loss(std::uint64_t generation, const Error& cause) override;

  [[nodiscard]] const DeviceOptions& options() const { return options_; }
  [[nodiscard]] const Log& log() const { return log_; }
  [[nodiscard]] const std::shared_ptr<Gate>& continuations() const { return continuations_; }
  /// Null outside a test.
  [[nodiscard]] Hooks* hooks() const { return hooks_.get(); }
  /// Null unless the options ask for metrics or a trace.
  [[nodiscard]] Observer* observer() const { return observer_.get(); }
  Supervision& supervision() { return supervision_; }
  HealthMonitor& health() { return health_; }
  Recovery& recovery() { return recovery_; }
  HostedActors& hosted_actors() { return actors_; }
  Loader& loader() { return loader_; }
  ActorRef& device_actor() { return device_actor_; }
  /// If so, no lock may be taken.
  [[nodiscard]] bool is_inherited() const { return fork_guard_.is_inherited(); }
  /// Success while the device takes requests.
  [[nodiscard]] Result<void> status() const;

  [[nodiscard]] Result<Pinned> take_pinned(std::size_t bytes) const;

  /// Opens the generation's context, in this process or in a worker.
  Result<std::shared_ptr<Context>> open_context(const std::shared_ptr<Generation>& generation);
  /// For a stream's handles, whose destruction may wait for every running kernel. One background
  /// thread destroys them in order, however many streams end at once.
  void destroy_elsewhere(std::shared_ptr<void> object);
  /// Ends an isolated device's worker processes.
  void end_workers();

  StreamTable& stream_table() { return stream_table_; }
  [[nodiscard]] StreamRecord& default_stream() const { return stream_table_.default_stream(); }
  [[nodiscard]] std::vector<StreamRecord*> streams() const { return stream_table_.all(); }

  /// A pointer to this that shutdown waits for. Actors and background work hold one.
  std::shared_ptr<DeviceRecord> hold();
  /// Whether all of those were gone by `deadline`.
  bool wait_until_released(Clock::time_point deadline) { return holds_.wait_until_empty(deadline); }

  void count_plan() { ++plans_built_; }
  [[nodiscard]] std::uint64_t plans_built() const { return plans_built_; }
  void count_capture() { ++graphs_captured_; }
  [[nodiscard]] std::uint64_t graphs_captured() const { return graphs_captured_; }

 private:
  /// Null once the device runs no more requests.
  std::shared_ptr<DeviceRecord> hold_if_running();
  /// For a hold that has been counted.
  std::shared_ptr<DeviceRecord> held();

  ForkGuard fork_guard_;
  DeviceOptions options_;
  Log log_;
  std::shared_ptr<Gate> continuations_;
  std::shared_ptr<Hooks> hooks_;
  /// Set once, before any handle exists.
  DeviceProperties properties_;
  /// Null unless the device is isolated.
  std::unique_ptr<WorkerSource> workers_;
  HealthMonitor health_;
  Supervision supervision_{*this};
  Recovery recovery_{*this};
  HostedActors actors_;
  Loader loader_;
  ActorRef device_actor_;
  std::atomic<std::uint64_t> plans_built_{0};
  std::atomic<std::uint64_t> graphs_captured_{0};
  std::unique_ptr<Observer> observer_;
  /// After the observer, which its records point to.
  StreamTable stream_table_{*this};
  Gate holds_;

  std::mutex discarded_mutex_;
  /// The first is being destroyed.
  std::deque<std::shared_ptr<void>> discarded_;
};

}  // namespace cuactor::detail
