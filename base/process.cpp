#include <atomic>

#include <pthread.h>

#include <cuactor/base/process.hpp>

namespace cuactor::detail {
namespace {
constinit std::atomic<bool> exiting{false};
}

bool process_is_exiting() noexcept {
  return exiting.load(std::memory_order_relaxed);
}

void note_process_is_exiting() noexcept {
  exiting = true;
}

Error refused_at_exit() {
  return {ErrorCode::shut_down, "the process is exiting"};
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
