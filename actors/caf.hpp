#pragma once

// All that the actors need of CAF.

#include <utility>

#include <caf/actor_system.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/logger.hpp>
#include <caf/send.hpp>

#include <cuactor/actors/mail.hpp>

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(cuactor::detail::Turn)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(cuactor::detail::StartStream)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(cuactor::detail::StreamDown)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(cuactor::detail::GenerationOver)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(cuactor::detail::ContextDown)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(cuactor::detail::Stop)

namespace cuactor::detail {

/// Detached, since CUDA calls block and its state is per thread. Hidden, so that the application's
/// `await_all_actors_done` does not wait for the runtime.
template <class Actor, class... Arguments>
caf::actor spawn_on_own_thread(caf::actor_system& system, Arguments&&... arguments) {
  return system.spawn<Actor, caf::detached + caf::hidden>(std::forward<Arguments>(arguments)...);
}

}  // namespace cuactor::detail
