#pragma once

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <cuactor/base/spin.hpp>
#include <cuactor/base/status.hpp>

namespace caf {
class actor_system;
}

namespace cuactor::detail {

inline Error runtime_has_shut_down() {
  return {ErrorCode::shut_down, "the runtime has shut down"};
}

/// The record of an actor from a higher layer that sends to one device. Thread-safe.
class HostedActor {
 public:
  virtual ~HostedActor() = default;

  /// It takes no more work, and its actor ends. Without `drain`, what has not started fails.
  virtual void close(bool drain) = 0;
  virtual void wait_until_ended(Clock::time_point deadline) = 0;
};

/// A device's hosted actors. They close before it does, so that they can still send what they hold.
/// Thread-safe.
class HostedActors {
 public:
  void open(caf::actor_system& system) {
    const std::scoped_lock lock(mutex_);
    system_ = &system;
  }

  /// Gives the result of `spawn(the runtime's actor system)`, unless the shutdown has begun.
  template <class Spawn>
  Result<void> start(const std::shared_ptr<HostedActor>& actor, const Spawn& spawn) {
    const std::scoped_lock lock(mutex_);
    if (system_ == nullptr) {
      return runtime_has_shut_down();
    }
    CUACTOR_TRY(spawn(*system_));
    std::erase_if(actors_, [](const auto& other) { return other.expired(); });
    actors_.push_back(actor);
    return {};
  }

  void close(bool drain) {
    for (const auto& actor : take_no_more()) {
      actor->close(drain);
    }
  }

  void wait_until_ended(Clock::time_point deadline) {
    for (const auto& actor : take_no_more()) {
      actor->wait_until_ended(deadline);
    }
  }

 private:
  std::vector<std::shared_ptr<HostedActor>> take_no_more() {
    std::vector<std::shared_ptr<HostedActor>> alive;
    const std::scoped_lock lock(mutex_);
    system_ = nullptr;
    for (const auto& actor : actors_) {
      if (auto held = actor.lock()) {
        alive.push_back(std::move(held));
      }
    }
    return alive;
  }

  std::mutex mutex_;
  caf::actor_system* system_ = nullptr;
  std::vector<std::weak_ptr<HostedActor>> actors_;
};

}  // namespace cuactor::detail
