#include <future>
#include <stdexcept>

#include <caf/actor_system_config.hpp>
#include <sys/wait.h>

#include <cuactor/actors/handles/handles.hpp>
#include <cuactor/actors/mail/caf.hpp>

#include "support/probes.hpp"
#include "support/restarts.hpp"

namespace cuactor::test {

// It throws where others assert, since hooks call it on threads of their own.
void fail_generation(const Device& gpu) {
  const std::uint64_t before = gpu.health().generation;
  detail::Handles::record(gpu).supervision().current()->context_actor().kill();
  if (!eventually([&] { return gpu.health().generation > before || !gpu.status(); })) {
    throw std::runtime_error("the generation did not fail");
  }
}

void restart(const Device& gpu) {
  fail_generation(gpu);
  gpu.default_stream().synchronize().get().value();
}

void signal_worker(const Device& gpu, int signal) {
  // Only while it is a child of ours, since its ID may be a stranger's once it is reaped.
  siginfo_t info{};
  if (const int worker = gpu.health().worker_process;
      worker != 0 &&
      waitid(P_PID, static_cast<id_t>(worker), &info, WEXITED | WNOHANG | WNOWAIT) == 0) {
    kill(worker, signal);
  }
}

void call_in_actor(const std::function<void()>& function) {
  std::async(std::launch::async, [&] {
    caf::actor_system_config config;
    caf::actor_system system(config);
    // With an argument, since CAF 0.17 dereferences a null pointer to none.
    system.spawn([&](int /*unused*/) { function(); }, 0);
  }).get();
}

}  // namespace cuactor::test
