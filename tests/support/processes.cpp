#include <filesystem>
#include <fstream>
#include <string>

#include <unistd.h>

#include "support/catch.hpp"
#include "support/probes.hpp"
#include "support/processes.hpp"

namespace cuactor::test {

std::size_t threads_named(std::string_view prefix) {
  std::size_t count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    count += name.starts_with(prefix) ? 1 : 0;
  }
  return count;
}

int child_beside(int other) {
  int found = 0;
  REQUIRE(eventually([&] {
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
      int process = 0;
      int parent = 0;
      std::string ignored;
      std::ifstream(entry.path() / "stat") >> process >> ignored >> ignored >> parent;
      found = parent == getpid() && process != other ? process : found;
    }
    return found != 0;
  }));
  return found;
}

}  // namespace cuactor::test
