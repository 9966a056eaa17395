#include <array>
#include <csignal>
#include <filesystem>

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/child.hpp"

namespace cuactor::test {

ChildOutcome run_sibling(const std::string& program, std::vector<std::string> arguments,
                         std::chrono::seconds limit) {
  std::string path = std::filesystem::read_symlink("/proc/self/exe").parent_path() / program;
  std::vector<char*> argv{path.data()};
  for (std::string& argument : arguments) {
    argv.push_back(argument.data());
  }
  argv.push_back(nullptr);

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    return {.output = "no pipe could be made"};
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  pid_t child = 0;
  const int failure = posix_spawn(&child, path.c_str(), &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (failure != 0) {
    close(ends[0]);
    return {.output = path + " could not be started"};
  }

  ChildOutcome outcome;
  const auto deadline = std::chrono::steady_clock::now() + limit;
  for (pollfd source{.fd = ends[0], .events = POLLIN};;) {
    if (std::chrono::steady_clock::now() > deadline) {
      kill(child, SIGKILL);
      outcome.output += "\n(killed for taking too long)";
      break;
    }
    if (poll(&source, 1, 100) > 0) {
      std::array<char, 4096> text{};
      const ssize_t size = read(ends[0], text.data(), text.size());
      if (size <= 0) {
        break;
      }
      outcome.output.append(text.data(), static_cast<std::size_t>(size));
    }
  }
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  if (WIFSIGNALED(status)) {
    outcome.signal = WTERMSIG(status);
  }
  return outcome;
}

}  // namespace cuactor::test
