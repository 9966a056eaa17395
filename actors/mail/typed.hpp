#pragma once

// Typed actors and monitors, for CAF 0.17 and 1.x alike.

#include <functional>
#include <map>
#include <utility>

#include <caf/typed_actor.hpp>
#include <caf/typed_event_based_actor.hpp>

#include <cuactor/actors/mail/caf.hpp>

#if CAF_MAJOR_VERSION >= 1
#include <caf/anon_mail.hpp>
#endif

namespace cuactor::detail {

/// The handle of an actor that takes these messages, and replies to none.
#if CAF_MAJOR_VERSION >= 1
template <class... Messages>
using TypedHandle = caf::typed_actor<caf::result<void>(Messages)...>;
#else
template <class... Messages>
using TypedHandle = caf::typed_actor<caf::reacts_to<Messages>...>;
#endif

/// Sends from nobody to the actor that `ref` names, if that has not ended. It compiles only if a
/// `Handle` takes the message.
template <class Handle, class Message>
void send_typed(const ActorRef& ref, Message message) {
  if (const auto actor = ref.handle()) {
#if CAF_MAJOR_VERSION >= 1
    caf::anon_mail(std::move(message)).send(caf::actor_cast<Handle>(*actor));
#else
    caf::anon_send(caf::actor_cast<Handle>(*actor), std::move(message));
#endif
  }
}

template <class Handle>
class TypedActor : public Detached<typename Handle::base> {
 public:
  using Detached<typename Handle::base>::Detached;

 protected:
  /// Monitors the other actor. This one calls `down` when that has ended, however it ends.
  template <class Other>
  void when_down(const Other& other, std::function<void()> down) {
#if CAF_MAJOR_VERSION >= 1
    this->monitor(other, [down = std::move(down)](const caf::error&) { down(); });
#else
    if (!std::exchange(has_down_handler_, true)) {
      this->set_down_handler(
          [this](caf::down_msg& message) { monitored_.extract(message.source.id()).mapped()(); });
    }
    monitored_[other->id()] = std::move(down);
    this->monitor(other);
#endif
  }

#if CAF_MAJOR_VERSION < 1
 private:
  bool has_down_handler_ = false;
  std::map<caf::actor_id, std::function<void()>> monitored_;
#endif
};

}  // namespace cuactor::detail
