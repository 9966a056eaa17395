#pragma once

#include <filesystem>
#include <vector>

#include <cuactor/models/weights/checkpoint.hpp>

namespace cuactor::detail {

/// One file: 8 bytes with the length of a JSON header, that header, and the tensors' bytes.
Result<CheckpointTable> read_safetensors(const std::filesystem::path& path);

/// Fails if a name repeats. The error is to follow the name of the file.
Result<void> sort_by_name(std::vector<CheckpointEntry>& entries);

}  // namespace cuactor::detail
