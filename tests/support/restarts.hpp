#pragma once

#include <csignal>
#include <functional>

#include <cuactor/actors/handles/device.hpp>

namespace cuactor::test {

/// Kills the device's `ContextActor`, and returns once health shows the failure.
void fail_generation(const Device& gpu);
/// The same, and waits until the next generation is ready.
void restart(const Device& gpu);
/// Sends a signal to an isolated device's worker, if it has one.
void signal_worker(const Device& gpu, int signal);

/// Calls `function` in an actor of another actor system, and waits for it.
void call_in_actor(const std::function<void()>& function);

}  // namespace cuactor::test
