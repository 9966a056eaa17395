#pragma once

// All that the actors need of CAF, for 0.17 and 1.x alike.

#include <thread>
#include <utility>

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/config.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/logger.hpp>
#include <caf/send.hpp>
#if CAF_MAJOR_VERSION < 1
#include <caf/detail/private_thread.hpp>
#endif

#include <cuactor/actors/mail/mail.hpp>
#include <cuactor/base/async/poller.hpp>
#include <cuactor/base/shortage.hpp>
#include <cuactor/base/status.hpp>

#if CAF_MAJOR_VERSION >= 1
// The IDs before these are for the public types, and the last ten for the model repository's mail.
CAF_BEGIN_TYPE_ID_BLOCK(cuactor_mail, CUACTOR_CAF_FIRST_TYPE_ID + 80)
#define CUACTOR_MAIL_TYPE(name)                        \
  CAF_ALLOW_UNSAFE_MESSAGE_TYPE(cuactor::detail::name) \
  CAF_ADD_TYPE_ID(cuactor_mail, (cuactor::detail::name))
#else
#define CUACTOR_MAIL_TYPE(name) CAF_ALLOW_UNSAFE_MESSAGE_TYPE(cuactor::detail::name)
#endif

CUACTOR_MAIL_TYPE(Turn)
CUACTOR_MAIL_TYPE(StartStream)
CUACTOR_MAIL_TYPE(StreamDown)
CUACTOR_MAIL_TYPE(GenerationOver)
CUACTOR_MAIL_TYPE(ContextDown)
CUACTOR_MAIL_TYPE(Stop)
CUACTOR_MAIL_TYPE(Serve)

#if CAF_MAJOR_VERSION >= 1
CAF_END_TYPE_ID_BLOCK(cuactor_mail)
#endif

namespace cuactor::detail {

/// Makes CAF 1.x know its own types and the actors' mail. Before any actor system is made.
void register_mail_types();

/// For a system that holds our actors alone. They have threads of their own, so it needs none.
struct OwnConfig : caf::actor_system_config {
  OwnConfig();
};

struct OwnSystem {
  OwnConfig config;
  caf::actor_system system{config};
};

/// A thread that makes a system or spawns an actor keeps a thread-local reference to CAF's logger,
/// and `~actor_system` waits for all of those. So no thread of the application's may do either.
/// `function` gives a `Result<void>`, and one that is a shortage is tried again.
template <class Function>
Result<void> on_passing_thread(const Function& function) {
  return retry_shortage([&]() -> Result<void> {
    Result<void> outcome;
    CUACTOR_TRY(
        catch_refused_thread([&] { std::thread([&] { outcome = guarded(function); }).join(); }));
    return outcome;
  });
}

/// The base of cuactor's actors, typed or not. Each has a thread of its own, since CUDA calls block
/// and its state is per thread, and since a system with `OwnConfig` has no other threads.
template <class Base>
class Detached : public Base {
 public:
#if CAF_MAJOR_VERSION >= 1
  using Scheduler = caf::scheduler;
#else
  using Scheduler = caf::execution_unit;
#endif

  /// `ref`, if there is one, names the actor from its launch until it ends.
  explicit Detached(caf::actor_config& config, ActorRef* ref = nullptr) : Base(config), ref_(ref) {}

  /// If the system refuses the thread, it throws, and leaves no trace of the actor.
  void launch(Scheduler* scheduler, bool lazy, bool hide) final {
    // Not in the constructor, where other threads would reach an actor that is half made.
    if (ref_ != nullptr) {
      ref_->set(this);
    }
    try {
      Base::launch(scheduler, lazy, hide);
    } catch (...) {
#if CAF_MAJOR_VERSION < 1
      // This version has counted the thread already, and `~actor_system` would wait for good.
      delete std::exchange(this->private_thread_, nullptr);
      this->unsetf(Base::is_detached_flag);
      this->home_system().dec_detached_threads();
      intrusive_ptr_release(this->ctrl());
#endif
      needs_end_ = false;
      on_exit();
      throw;
    }
  }

  void on_exit() final {
    if (ref_ != nullptr) {
      std::exchange(ref_, nullptr)->revoke();
    }
    if (std::exchange(needs_end_, false)) {
      end();
    }
  }

 protected:
  /// For an actor that has run, however it ends.
  virtual void end() {}

 private:
  ActorRef* ref_;
  bool needs_end_ = true;
};

using DetachedActor = Detached<caf::event_based_actor>;

/// Hidden, so that the application's `await_all_actors_done` does not wait for the runtime.
template <class Actor, class... Arguments>
Result<caf::infer_handle_from_class_t<Actor>> spawn_on_own_thread(caf::actor_system& system,
                                                                  Arguments&&... arguments) {
  caf::infer_handle_from_class_t<Actor> actor;
  CUACTOR_TRY(catch_refused_thread([&] {
    actor = system.spawn<Actor, caf::detached + caf::hidden>(std::forward<Arguments>(arguments)...);
  }));
  return actor;
}

/// Sends from nobody. `receiver` is a handle, or a pointer to an actor or its control block.
template <class Receiver, class Content>
void post(const Receiver& receiver, Content content, caf::message_id id = caf::make_message_id()) {
#if CAF_MAJOR_VERSION >= 1
  receiver->enqueue(caf::make_mailbox_element(nullptr, id, std::move(content)), nullptr);
#else
  receiver->enqueue(caf::make_mailbox_element(nullptr, id, {}, std::move(content)), nullptr);
#endif
}

/// Handles a `Turn`: the actor mails itself the next, stays asleep in its mailbox, or quits.
inline Poller::Next take_turn(caf::event_based_actor& actor, Poller& work) {
  const Poller::Next next = work.turn();
  if (next == Poller::Next::turn_again) {
    post(&actor, Turn{});
  } else if (next == Poller::Next::end) {
    actor.quit();
  }
  return next;
}

}  // namespace cuactor::detail
