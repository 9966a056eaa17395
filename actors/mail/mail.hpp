#pragma once

// The messages between the runtime's actors, and a way to send them that needs no CAF header.

#include <cstddef>
#include <memory>
#include <mutex>
#include <variant>

#include <cuactor/base/async/future_state.hpp>

namespace caf {
class abstract_actor;
class actor;
}  // namespace caf

namespace cuactor::detail {

class Generation;
class StreamJob;
namespace wire {
struct Order;
}

/// To an actor that polls: take a turn. See `Poller`. To a `ContextActor`: ask again for the
/// threads that were refused.
struct Turn {};
/// To the `ContextActor`, which passes it to a new `CudnnActor`: run this stream.
struct StartStream {
  std::shared_ptr<StreamJob> job;
};
/// To the `ContextActor`: this stream's actor has ended.
struct StreamDown {
  std::size_t stream = 0;
};
/// To the `DeviceActor`: this generation's `ContextActor` has ended.
struct ContextDown {
  std::shared_ptr<Generation> generation;
};
/// To the `DeviceActor`: the last `GenerationLease` is gone.
struct GenerationOver {};
/// To the `DeviceActor` or a `ContextActor`: end once all that it supervises has.
struct Stop {};
/// To the actor that owns a worker's context.
struct Serve {
  std::shared_ptr<wire::Order> order;
};

using Mail = std::variant<Turn, StartStream, StreamDown, ContextDown, GenerationOver, Stop>;

/// Whether this thread is running an actor, ours or the application's.
bool is_in_actor();

/// A revocable handle to an actor. Records hold these, since `~actor_system` waits for as long as
/// anything holds a real handle to a detached actor, even a dead one. Thread-safe.
class ActorRef {
 public:
  void set(caf::abstract_actor* actor);
  void revoke();

  /// Mail to a revoked address is dropped.
  void send(Mail mail) const;
  /// Ends the actor as `exit_reason::kill` does.
  void kill() const;
  /// Null once revoked.
  [[nodiscard]] std::shared_ptr<caf::actor> handle() const;

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<caf::actor> actor_;
};

}  // namespace cuactor::detail
