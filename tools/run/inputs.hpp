#pragma once

// A model's inputs: from files, or made up.

#include <vector>

#include "options.hpp"

namespace run {

/// All of them are host arrays.
using Inputs = std::vector<cuactor::ModelInput>;
using Declarations = std::vector<cuactor::TensorInfo>;

/// Throws if the command line names an input that the model lacks.
void check_names(const Declarations& declared, const Options& options);
/// Throws if one is missing.
void check_complete(const Declarations& declared, const Inputs& inputs);

Inputs read_inputs(const Declarations& declared, const Options& options);

/// The shapes of the inputs that are not `given`. An axis that varies takes its size from --shape,
/// or else from another input's axis of the same name, or else from a default.
std::vector<cuactor::InputShape> choose_shapes(const Declarations& declared, const Options& options,
                                               const Inputs& given);
/// Adds those that are missing, and prints their shapes. They are the same in every process.
void add_random_inputs(const Declarations& declared, const Options& options, Inputs& inputs);

}  // namespace run
