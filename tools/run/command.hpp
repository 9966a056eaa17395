#pragma once

#include "options.hpp"

namespace run {

/// Does what the command line asks for. It throws if that fails.
void execute(const Options& options);

}  // namespace run
