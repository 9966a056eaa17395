#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <vector>

#include <cuactor/actors/state/hooks.hpp>
#include <cuactor/base/async/strand.hpp>
#include <cuactor/base/async/timers.hpp>
#include <cuactor/testing/audit.hpp>
#include <cuactor/testing/controller.hpp>
#include <cuactor/testing/pending_requests.hpp>
#include <cuactor/testing/script.hpp>
#include <cuactor/testing/seeded_scheduler.hpp>

namespace cuactor::detail {

/// What a `Controller` is behind its public face. It decides in the parent process when a stream's
/// owner launches each request, so it works on an isolated device alike. Thread-safe. Its lock
/// comes after those of the supervision, the streams and `SeededScheduler`.
class ControllerState final : public Hooks,
                              public SeededScheduler::Source,
                              public std::enable_shared_from_this<ControllerState> {
 public:
  ControllerState(const testing::ControllerOptions& options, std::shared_ptr<Gate> continuations)
      : options_(options),
        continuations_(std::move(continuations)),
        random_(options.seed.value_or(0)) {}

  // The test's side, in controller.cpp.

  Result<void> begin();
  /// From then on it only opens mocks.
  void end();
  std::vector<std::shared_ptr<DeviceRecord>> devices();
  Result<Selection> select(const testing::Scope& scope);
  void hold(const Selection& streams);
  void release(const Selection& streams);
  Result<testing::RequestRecord> step(const Selection& streams);
  Result<void> settle();
  void inject(Injection injection);
  void finish_plans();
  std::vector<testing::RequestRecord> requests();
  std::vector<testing::RequestRecord> pending();
  Audit& audit() { return audit_; }
  void clear();

  // The runtime's side, in director_hooks.cpp.

  Result<DeviceOptions> adapt(DeviceOptions options) override;
  Result<std::shared_ptr<Context>> open_context(const ContextOptions& options) override;
  void opened(std::shared_ptr<DeviceRecord> device) override;
  void shutting_down(bool drain, Clock::time_point deadline) override;
  void ordered(StreamRecord& stream, const Queued& request, Generation& generation,
               const Budget* client) override;
  std::vector<std::string> held_back(const StreamRecord& stream) override;
  bool may_launch(Position request) override;
  Result<Progress> launch(Position request, Box& box, StreamResources& resources) override;
  void settling(Position request, const Result<void>& outcome) override;
  void settled(Position request) override;

  // The seed's side, in director_shuffle.cpp.

  bool run_one() override;
  bool is_closed() override;

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// Waits until `done`, which is called under the lock.
  void await(const std::function<bool()>& done, Clock::time_point deadline);
  /// Waits for the restarts and continuations that may yet send something.
  void await_senders();
  Result<testing::RequestRecord> run_held(const Selection& streams);

  // These need the lock.
  Result<PendingRequest*> find_step(const Selection& streams);
  PendingRequest* choose();
  void start_held(const StreamRecord& stream);
  void renew_hold_limit();
  [[nodiscard]] std::size_t index_of(const DeviceRecord& device) const;
  /// Releases the lock, and makes the actors of these requests' streams look again.
  void wake(Lock& lock, const std::vector<PendingRequest*>& items);

  const testing::ControllerOptions options_;
  const std::shared_ptr<Gate> continuations_;
  const ForkGuard fork_guard_;
  Audit audit_;
  /// Null without a seed.
  SeededScheduler* scheduler_ = nullptr;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::shared_ptr<DeviceRecord>> devices_;
  PendingRequests pending_;
  Script script_;
  /// By `PendingRequest::ran`.
  std::map<std::uint64_t, testing::RequestRecord> log_;
  std::mt19937_64 random_;
  std::size_t last_number_ = 0;
  std::uint64_t last_sent_ = 0;
  std::uint64_t last_ran_ = 0;
  std::optional<Timers::Id> hold_limit_;
  /// For a stream whose actor is dying, the device's count of restarts until it has.
  std::map<const SubmitQueue*, std::uint64_t> dying_;
  bool has_held_ = false;
  bool is_closing_ = false;
  bool has_ended_ = false;
};

}  // namespace cuactor::detail
