#pragma once

// The messages of the repository's actor and of its models' actors.

#include <cstdint>
#include <memory>

#include <cuactor/actors/mail/typed.hpp>
#include <cuactor/serving/repository/repository_record.hpp>

namespace cuactor::detail::serving {

/// From a caller. No other operation comes between these.
struct StartOperations {
  ModelOperations operations{};
};
/// From a model's actor: its first load has ended. After a failure the actor ends too.
struct VersionLoaded {
  VersionRef version{};
  Result<void> outcome{};
};
/// Unload every model, and then end.
struct StopRepository {};

/// The device's health has changed, or a pause is over.
struct CheckDevice {};
/// From the background: the model is loaded or warm, or could not be.
struct AttemptEnded {
  /// Null if it is not loaded.
  std::shared_ptr<ModelInstance> instance{};
  /// The generation in which it is warm.
  Result<std::uint64_t> generation = std::uint64_t{0};
};
/// Take no more runs, answer those that there are, give the memory back and end.
struct RetireVersion {};
/// The last of those runs is answered.
struct VersionDrained {};
/// From the background: the memory is back.
struct VersionReleased {};

using RepositoryHandle = TypedHandle<StartOperations, VersionLoaded, StopRepository>;
using ModelHandle =
    TypedHandle<CheckDevice, AttemptEnded, RetireVersion, VersionDrained, VersionReleased>;

}  // namespace cuactor::detail::serving

#if CAF_MAJOR_VERSION >= 1
CAF_BEGIN_TYPE_ID_BLOCK(cuactor_repository, CUACTOR_CAF_FIRST_TYPE_ID + 90)
#define CUACTOR_REPOSITORY_TYPE(name)                           \
  CAF_ALLOW_UNSAFE_MESSAGE_TYPE(cuactor::detail::serving::name) \
  CAF_ADD_TYPE_ID(cuactor_repository, (cuactor::detail::serving::name))
#else
#define CUACTOR_REPOSITORY_TYPE(name) CAF_ALLOW_UNSAFE_MESSAGE_TYPE(cuactor::detail::serving::name)
#endif

CUACTOR_REPOSITORY_TYPE(StartOperations)
CUACTOR_REPOSITORY_TYPE(VersionLoaded)
CUACTOR_REPOSITORY_TYPE(StopRepository)
CUACTOR_REPOSITORY_TYPE(CheckDevice)
CUACTOR_REPOSITORY_TYPE(AttemptEnded)
CUACTOR_REPOSITORY_TYPE(RetireVersion)
CUACTOR_REPOSITORY_TYPE(VersionDrained)
CUACTOR_REPOSITORY_TYPE(VersionReleased)

#if CAF_MAJOR_VERSION >= 1
CAF_END_TYPE_ID_BLOCK(cuactor_repository)
#endif
