#pragma once

#include <memory>

namespace cuactor::detail {

class RuntimeState;

/// Shuts the runtime down when the process exits, if it still exists then. Otherwise its threads
/// would be inside CUDA while `exit` destroys CUDA's static objects.
void stop_at_exit(const std::shared_ptr<RuntimeState>& runtime);

}  // namespace cuactor::detail
