#include <atomic>
#include <cstdint>
#include <cstdlib>

#include <pthread.h>

#include <cuactor/base/process.hpp>

namespace cuactor::detail {
namespace {
constinit std::atomic<bool> exiting{false};
constinit std::atomic<void (*)()> exit_hook{nullptr};
}  // namespace

bool process_is_exiting() noexcept {
  return exiting.load(std::memory_order_relaxed);
}

void note_process_is_exiting() noexcept {
  exiting = true;
}

Error refused_at_exit() {
  return {ErrorCode::shut_down, "the process is exiting"};
}

void set_exit_hook(void (*hook)()) {
  exit_hook = hook;
  renew_exit_hook();
}

void renew_exit_hook() {
  // Each registration keeps a few bytes for good, and libraries make their statics early.
  static constinit std::atomic<std::uint64_t> renewals{0};
  if (const auto hook = exit_hook.load(); hook != nullptr && ++renewals <= 1024) {
    static_cast<void>(std::atexit(hook));
  }
}

void name_this_thread(const std::string& name) {
  pthread_setname_np(pthread_self(), name.substr(0, 15).c_str());
}

void keep_for_good(std::shared_ptr<void> object) {
  struct Kept {
    std::shared_ptr<void> object;
    Kept* earlier = nullptr;
  };
  static constinit std::atomic<Kept*> latest{nullptr};
  auto* kept = new Kept{.object = std::move(object)};
  kept->earlier = latest.exchange(kept);
}

}  // namespace cuactor::detail
