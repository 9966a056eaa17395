#pragma once

#include <memory>

#include <cuactor/device/cuda/primary_context.hpp>
#include <cuactor/device/memory/block_pool.hpp>
#include <cuactor/device/memory/memory_resource.hpp>
#include <cuactor/device/properties.hpp>

namespace cuactor::detail {

/// A CUDA memory pool of the device's own. The context must be current.
Result<std::unique_ptr<MemoryResource>> make_cuda_memory(const DeviceProperties& device,
                                                         const PrimaryContext& primary);

BlockPool::Source pinned_source(const PrimaryContext& primary);

}  // namespace cuactor::detail
