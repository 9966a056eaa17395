#pragma once

// What the system says of this process's threads and children.

#include <cstddef>
#include <string_view>

namespace cuactor::test {

/// How many threads have a name that starts like this.
std::size_t threads_named(std::string_view prefix);

/// The child process that is not `other`, once there is one.
int child_beside(int other);

}  // namespace cuactor::test
