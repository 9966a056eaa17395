#pragma once

// NumPy's .npy files.

#include <cstddef>
#include <filesystem>

#include <cuactor/models.hpp>

namespace run {

/// Takes either byte order and either memory order. It throws with the file's name and the cause.
cuactor::HostArray read_npy(const std::filesystem::path& path);
/// NumPy has no bf16, so that is written as f32, which loses nothing.
void write_npy(const std::filesystem::path& path, const cuactor::HostArray& array);

/// The bytes that such an array takes. It throws if no memory could hold them.
std::size_t byte_count(cuactor::DType dtype, const cuactor::Dims& shape);

}  // namespace run
