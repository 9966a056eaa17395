#pragma once

#include <filesystem>

#include <cuactor/models/weights/checkpoint.hpp>

namespace cuactor::detail {

/// The tensors that an index lists. Its `weight_map` gives each one's shard, which is a safetensors
/// file in the index's folder.
Result<CheckpointTable> read_shards(const std::filesystem::path& index);

}  // namespace cuactor::detail
