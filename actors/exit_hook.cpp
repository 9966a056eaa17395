#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <vector>

#include <unistd.h>

#include <cuactor/actors/exit_hook.hpp>
#include <cuactor/actors/runtime_state.hpp>
#include <cuactor/base/library_call.hpp>
#include <cuactor/base/process.hpp>

namespace cuactor::detail {
namespace {

struct Registry {
  /// A forked child has the list, and perhaps a lock that no thread of its own will release.
  std::atomic<pid_t> process{0};
  std::mutex mutex;
  std::vector<std::weak_ptr<RuntimeState>> runtimes;
};

Registry& registry() {
  static auto* const never_destroyed = new Registry;
  return *never_destroyed;
}

void stop_runtimes() {
  if (process_is_exiting()) {
    return;
  }
  note_process_is_exiting();
  Registry& all = registry();
  if (all.process != getpid()) {
    return;
  }
  std::vector<std::shared_ptr<RuntimeState>> alive;
  {
    const std::scoped_lock lock(all.mutex);
    for (const auto& runtime : all.runtimes) {
      if (auto state = runtime.lock()) {
        alive.push_back(std::move(state));
      }
    }
  }
  for (const auto& runtime : alive) {
    runtime->shutdown({.drain = false, .timeout = std::chrono::seconds(1)});
  }
  // Bounded, since a build can be stuck behind a kernel that never ends.
  LibraryCall::wait_for_all(std::chrono::seconds(30));
}

// `exit` destroys the calling thread's thread-local objects before any static one, however late
// that was made. The main thread's are destroyed at no other time, so they give the earliest
// notice. `atexit` covers an exit from any other thread.
struct MainThreadNotice {
  ~MainThreadNotice() { stop_runtimes(); }  // NOLINT(bugprone-exception-escape)
};

[[maybe_unused]] const bool main_thread_is_watched = []() noexcept {
  if (gettid() != getpid()) {
    return false;
  }
  thread_local const MainThreadNotice notice;
  return true;
}();

}  // namespace

void stop_at_exit(const std::shared_ptr<RuntimeState>& runtime) {
  Registry& all = registry();
  {
    const std::scoped_lock lock(all.mutex);
    if (all.process.exchange(getpid()) != getpid()) {
      all.runtimes.clear();
    }
    std::erase_if(all.runtimes, [](const auto& other) { return other.expired(); });
    all.runtimes.push_back(runtime);
  }
  set_exit_hook(stop_runtimes);
}

}  // namespace cuactor::detail
