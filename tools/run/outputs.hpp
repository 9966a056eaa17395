#pragma once

// A script must never take an earlier run's files, or half of this run's, for a result. So the
// earlier ones are removed first, and the new ones get their names only when all are written.

#include <cstddef>
#include <filesystem>
#include <string>

#include "options.hpp"

namespace run {

/// "0.npy" and so on.
std::string output_name(std::size_t index);

/// Removes 0.npy, 1.npy and so on, up to the first that is missing. The run's own inputs stay.
void remove_earlier_outputs(const Options& options);
void make_output_folder(const std::filesystem::path& folder);
/// Saves all of them, or none.
void save_outputs(const std::filesystem::path& folder, const cuactor::ModelOutputs& outputs);

}  // namespace run
