#pragma once

#include "options.hpp"

namespace serve {

/// Serves until a signal stops it. It throws if it cannot start.
void execute(Options options);

}  // namespace serve
