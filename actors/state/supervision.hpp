#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <cuactor/actors/config/health.hpp>
#include <cuactor/actors/state/generation.hpp>
#include <cuactor/base/shortage.hpp>
#include <cuactor/base/spin.hpp>
#include <cuactor/messages/request/box.hpp>

namespace cuactor::detail {

class DeviceRecord;
class StreamRecord;

/// What ends a generation.
enum class Failure : std::uint8_t {
  actor,   ///< An actor is gone, and the device is sound.
  device,  ///< Only a new process can go on.
};

/// The state of a device's supervisor, which outlives the `DeviceActor`: the current generation,
/// the requests that are held during a start, and whether a failure means a restart or the end.
/// Thread-safe. Its lock comes before those of streams.
class Supervision {
 public:
  explicit Supervision(DeviceRecord& device) : device_(&device) {}

  /// The device's own, which a restart leaves open.
  [[nodiscard]] Phase phase() const { return phase_.load(); }
  /// Why the device is no longer open.
  [[nodiscard]] Error reason() const;
  [[nodiscard]] std::uint64_t number() const { return number_.load(); }
  /// The latest generation that was begun, and the latest that got its context.
  [[nodiscard]] std::shared_ptr<Generation> current() const;
  [[nodiscard]] std::shared_ptr<Generation> last_opened() const;
  /// When the restart that is going on began.
  [[nodiscard]] std::optional<Clock::time_point> restarting_since() const;

  /// Gives a request that has room to the current generation, or holds or fails it.
  void route(StreamRecord& stream, std::unique_ptr<Box> box);
  /// Waits until background work can use the device, or never will. Without `may_wait`, it fails
  /// if a restart would have to come first.
  Result<BoundContext> await_context(bool may_wait);
  /// Waits until no restart is going on.
  void await_service(Clock::time_point deadline);

  // The steps of a start. All but the first do nothing for a generation that has ended.

  /// Null if the device has closed. Only when no `GenerationLease` is left.
  GenerationLease begin(StreamStarter start_stream);
  /// Calls `step` until its result is no shortage. That is no crash, so it costs no restart. The
  /// first start soon gives up, and a restart only at its time limit.
  template <class Step>
  auto retry_start(const Generation& generation, const Step& step) {
    const Clock::time_point since = Clock::now();
    return retry_shortage(
        step, [&](const Error& refusal) { return waits_out(generation, refusal, since); });
  }
  /// Says whether a restart is going on. If so, it waits this shortage out, up to its time limit.
  bool note_shortage(const Error& refusal);
  /// Pauses if the generation before never got to serve, since its cause may take a while to pass.
  void back_off(const Generation& generation);
  /// Closes the device if this was its first start, and is `fail` otherwise.
  void fail_start(Generation& generation, Error cause);
  /// Lets the restart's own requests in. Says whether the generation is still open.
  bool set_context(Generation& generation, std::shared_ptr<Context> context);
  /// Lets background work in, since kept tensors have their addresses.
  void set_restored(Generation& generation);
  /// Lets the held requests in, and then all.
  void serve(Generation& generation, std::optional<Error> hook_error = {});

  /// Ends the generation, unless it has ended, and restarts or loses the device.
  void fail(Generation& generation, Error cause, Failure failure);
  /// Counts the restart of one stream's actor, or loses the device.
  bool allow_stream_restart(Generation& generation);
  /// Loses the device if its restart has passed `restart_limit`.
  void check_restart_limit();
  /// Closes the device as `device_lost`, unless it is failing its requests already.
  void lose(Error cause);
  /// Moves on to `phase`, unless already there.
  void close(Phase phase, Error reason);

 private:
  struct Held {
    StreamRecord* stream;
    std::unique_ptr<Box> box;
  };
  using Lock = std::unique_lock<std::mutex>;

  /// Whether the latest held write of the mark's region is the same mark.
  [[nodiscard]] bool holds_mark(const Box& mark) const;
  /// A hook may use a tensor that was made during the restart.
  void admit_allocations_of(const Box& box);
  [[nodiscard]] bool is_open(const Generation& generation) const;
  bool waits_out(const Generation& generation, const Error& refusal, Clock::time_point since);
  bool may_restart();
  [[nodiscard]] Error too_many_restarts(Error cause) const;
  /// These release the lock.
  void restart(Lock& lock, Error cause);
  void lose(Lock& lock, Error cause, std::string_view advice = {});
  void close(Lock& lock, Phase phase, Error reason);
  void end_generation(Phase phase, const Error& reason);
  [[nodiscard]] std::vector<RequestInFlight> in_flight() const;

  DeviceRecord* device_;
  std::atomic<Phase> phase_{Phase::open};
  std::atomic<std::uint64_t> number_{1};

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Error reason_;
  std::shared_ptr<Generation> current_;
  std::shared_ptr<Generation> last_opened_;
  /// Set while the current generation is open.
  GenerationLease lease_;
  bool restored_ = false;
  std::optional<Clock::time_point> restarting_since_;
  /// What the restart is waiting out, if anything.
  std::optional<Error> shortage_;
  /// Set from a restart's failure until one succeeds.
  std::optional<Backoff> backoff_;
  /// In the order of sending. They take their dependencies only when they are let in, and so follow
  /// the hooks' requests.
  std::deque<Held> held_;
  std::deque<Clock::time_point> recent_restarts_;
};

}  // namespace cuactor::detail
