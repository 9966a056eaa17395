#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cuactor/actors/isolation/program.hpp>
#include <cuactor/actors/isolation/protocol.hpp>
#include <cuactor/base/descriptor.hpp>

namespace cuactor::detail::isolation {
namespace {

/// False if it is no child any more, as when the application ignores SIGCHLD or reaps all children.
bool wait_for_child(int id, int options, siginfo_t& info) {
  while (waitid(P_PID, static_cast<id_t>(id), &info, WEXITED | options) != 0) {
    if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

}  // namespace

Result<Process> Process::spawn(const std::string& program, int socket, int memory) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket, wire::socket_descriptor);
  posix_spawn_file_actions_adddup2(&actions, memory, wire::memory_descriptor);
#if __GLIBC_PREREQ(2, 34)
  posix_spawn_file_actions_addclosefrom_np(&actions, wire::memory_descriptor + 1);
#endif

  // In a group of its own, a Ctrl-C leaves it to the application to drain its requests.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : wire::ignored_signals) {
    sigaddset(&signals, signal);  // Until the worker is far enough to ignore them.
  }
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);

  std::string path = program;
  std::string argument(wire::argument);
  const std::array<char*, 3> arguments{path.data(), argument.data(), nullptr};
  pid_t id = 0;
  const int status =
      posix_spawn(&id, path.c_str(), &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (status == 0) {
    return Process(id);
  }
  Error error = system_failure(fmt::format("the worker {} cannot be started", program), status);
  if (error.code != ErrorCode::resource_exhausted) {
    error.code = ErrorCode::invalid_argument;
  }
  return error;
}

bool Process::has_ended() const {
  siginfo_t info{};
  return !wait_for_child(id_, WNOHANG | WNOWAIT, info) || info.si_pid != 0;
}

Process::Ending Process::end() const {
  siginfo_t info{};
  // Once reaped by another, its ID may be a stranger's.
  if (wait_for_child(id_, WNOHANG | WNOWAIT, info)) {
    kill(-id_, SIGKILL);
    kill(id_, SIGKILL);
  }
  if (!wait_for_child(id_, 0, info)) {
    return {"ended"};
  }
  if (info.si_code == CLD_EXITED) {
    return {fmt::format("exited with status {}", info.si_status)};
  }
  return {fmt::format("was ended by signal {} ({})", info.si_status,
                      strsignal(info.si_status)),  // NOLINT(concurrency-mt-unsafe): is in glibc
          true};
}

}  // namespace cuactor::detail::isolation
