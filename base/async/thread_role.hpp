#pragma once

#include <cstdint>

namespace cuactor::detail {

/// What a thread may wait for.
enum class ThreadRole : std::uint8_t {
  application,   ///< Anything.
  borrowed,      ///< Futures, but not room in a queue. It runs continuations or background work.
  stream_actor,  ///< Neither, since it drives a stream.
};

inline constinit thread_local ThreadRole thread_role = ThreadRole::application;

}  // namespace cuactor::detail
