#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include <cuactor/actors/mail/mail.hpp>
#include <cuactor/device/context.hpp>
#include <cuactor/kernels/core/plan_cache.hpp>

namespace cuactor::detail {

/// The life of a device or of one generation, which only moves forward.
enum class Phase : std::uint8_t {
  open,
  draining,    ///< It takes no new requests, but those that it has still run.
  cancelling,  ///< Those that have not started fail.
  abandoning,  ///< Those that have started fail too, and keep their memory until they end.
};

class Generation;
class StreamRecord;

/// A pointer to a generation that keeps the next one from starting. Its actors, streams and hooks
/// hold one.
using GenerationLease = std::shared_ptr<Generation>;

/// Has a stream's actor started, under the stream's lock. The result is to be dropped outside it.
using StreamStarter = std::shared_ptr<void> (*)(StreamRecord& stream, const GenerationLease& lease,
                                                const std::shared_ptr<Generation>& generation);

/// One context of a device, from its start to its failure or the shutdown. Only `Supervision`
/// changes it. Thread-safe.
class Generation {
 public:
  Generation(std::uint64_t number, std::size_t most_plans, StreamStarter starter)
      : start_stream(starter), number_(number), plans_(most_plans) {}

  [[nodiscard]] std::uint64_t number() const { return number_; }
  /// Set before any request enters.
  [[nodiscard]] const std::shared_ptr<Context>& context() const { return context_; }
  PlanCache& plans() { return plans_; }
  ActorRef& context_actor() { return context_actor_; }

  [[nodiscard]] Phase phase() const { return phase_.load(); }
  /// Why it is no longer open.
  [[nodiscard]] Error reason() const {
    const std::scoped_lock lock(mutex_);
    return reason_;
  }
  /// Whether it is open, and no requests are being held.
  [[nodiscard]] bool is_serving() const { return serving_.load(); }

  const StreamStarter start_stream;

 private:
  friend class Supervision;

  /// Requests that have begun to fail keep their reason.
  void close(Phase phase, Error reason) {
    const std::scoped_lock lock(mutex_);
    serving_ = false;
    if (phase_ < Phase::cancelling) {
      reason_ = std::move(reason);
    }
    phase_ = std::max(phase_.load(), phase);
  }

  std::uint64_t number_;
  std::shared_ptr<Context> context_;
  /// After the context, which a plan may refer to.
  PlanCache plans_;
  ActorRef context_actor_;
  std::atomic<Phase> phase_{Phase::open};
  std::atomic<bool> serving_{false};
  mutable std::mutex mutex_;
  Error reason_;
};

}  // namespace cuactor::detail
