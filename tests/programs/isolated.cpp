// test-isolated mock|cuda WAY: opens an isolated device with the worker that came with the library,
// prints "served", and ends in that way. In the way "killed-early" it is its own worker, and is
// killed before that has reached `worker_main`.

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <string_view>
#include <vector>

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cuactor/actors/runtime.hpp>
#include <cuactor/worker.hpp>

namespace {

using namespace cuactor;

/// Leaves a fork that holds the parent's end of the socket until nobody can write the output.
void leave_a_fork() {
  if (fork() == 0) {
    const int output = open("/proc/self/fd/1", O_RDONLY | O_NONBLOCK);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    pollfd hang_up{.fd = output};
    poll(&hang_up, 1, 30'000);
    std::_Exit(0);
  }
}

int start_after_parents_end(int argc, char** argv) {
  const pid_t parent = getppid();
  kill(parent, SIGUSR1);
  while (getppid() == parent) {
    usleep(1000);
  }
  return worker_main(argc, argv);
}

void die_with_a_fork(int /*signal*/) {
  leave_a_fork();
  static_cast<void>(std::raise(SIGKILL));
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (started_as_worker(argc, argv)) {
    return start_after_parents_end(argc, argv);
  }
  if (argc != 3) {
    return EXIT_FAILURE;
  }
  const std::string_view way = argv[2];
  if (way == "ignores-children") {
    static_cast<void>(std::signal(SIGCHLD, SIG_IGN));
  } else if (way == "closes-stdin") {
    close(STDIN_FILENO);
  } else if (way == "killed-early") {
    static_cast<void>(std::signal(SIGUSR1, die_with_a_fork));
  }
  Runtime runtime;
  const Device gpu =
      runtime
          .open({.backend = std::string_view(argv[1]) == "cuda" ? Backend::cuda : Backend::mock,
                 .isolated = true,
                 .isolation = {.worker = way == "killed-early" ? argv[0] : "", .standby = true}})
          .value();
  const Tensor<float> x = gpu.upload<float>({2}, {1, 2});
  HostBuffer<float> kept = gpu.pinned<float>(1).value();
  kept.data()[0] = 7;
  gpu.synchronize().get().value();
  if (way == "forks") {
    const pid_t child = fork();
    if (child == 0) {
      return 0;
    }
    waitpid(child, nullptr, 0);
  } else if (way == "killed-with-fork") {
    leave_a_fork();
  }
  if (gpu.download(x).get().value() == std::vector<float>{1, 2} && kept.data()[0] == 7) {
    std::cout << "served\n" << std::flush;
  }
  if (way.starts_with("killed")) {
    static_cast<void>(std::raise(SIGKILL));
  } else if (way == "exits") {
    std::exit(0);  // NOLINT(concurrency-mt-unsafe)
  }
}
