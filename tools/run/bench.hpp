#pragma once

#include "inputs.hpp"

namespace run {

/// Runs the model again and again, and prints how long that takes. Gives the first run's outputs.
cuactor::ModelOutputs time_runs(const cuactor::Model& model, const Inputs& inputs);

}  // namespace run
