#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace cuactor::test {

struct ChildOutcome {
  /// The exit status, or -1 if the process was ended by a signal or for taking too long.
  int status = -1;
  /// The signal that ended it, or 0.
  int signal = 0;
  /// Standard output and standard error together.
  std::string output;
};

/// Runs a program that lies beside this one. Thread-safe.
ChildOutcome run_sibling(const std::string& program, std::vector<std::string> arguments,
                         std::chrono::seconds limit);

}  // namespace cuactor::test
