#pragma once

#include <memory>

#include <cuactor/actors/isolation/remote.hpp>

namespace cuactor::detail::isolation {

/// The context that stands for a worker's. Dropping it ends the worker.
std::shared_ptr<Context> make_remote_context(const std::shared_ptr<Remote>& remote,
                                             ContextOptions options,
                                             std::shared_ptr<PinnedAllocator> pinned);

/// The worker's device memory. Freed blocks are cached here, to save round trips.
std::unique_ptr<MemoryResource> make_remote_memory(const std::shared_ptr<Remote>& remote);

/// As `Context::load`. The module loads itself again in each later worker that launches it.
Result<std::unique_ptr<DeviceModule>> load_remote_module(WorkerLink& link, Code& code);

}  // namespace cuactor::detail::isolation
