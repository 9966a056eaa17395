#pragma once

// The worker program, as a file and as a process.

#include <string>

#include <cuactor/base/result.hpp>

namespace cuactor::detail::isolation {

/// The absolute path of `given`, or of the worker that the environment names or that came with
/// this library.
Result<std::string> find_worker(const std::string& given);

/// A child process that leads a process group. One thread uses it, and calls `end` once.
class Process {
 public:
  /// The worker arranges to die with the calling thread.
  static Result<Process> spawn(const std::string& program, int socket, int memory);

  struct Ending {
    /// As in "exited with status 1".
    std::string how;
    bool by_signal = false;
  };

  [[nodiscard]] int id() const { return id_; }
  [[nodiscard]] bool has_ended() const;
  /// Kills the group, and returns once the process is gone.
  [[nodiscard]] Ending end() const;

 private:
  explicit Process(int id) : id_(id) {}

  int id_;
};

}  // namespace cuactor::detail::isolation
