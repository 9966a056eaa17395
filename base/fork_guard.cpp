#include <atomic>

#include <pthread.h>

#include <cuactor/base/fork_guard.hpp>

namespace cuactor::detail {
namespace {

/// The forks between the first process and this one.
constinit std::atomic<std::uint32_t> forks{0};

[[maybe_unused]] const int counting = pthread_atfork(nullptr, nullptr, [] { ++forks; });

}  // namespace

ForkGuard::ForkGuard() noexcept : forks_(forks.load(std::memory_order_relaxed)) {}

bool ForkGuard::is_inherited() const noexcept {
  return forks_ != forks.load(std::memory_order_relaxed);
}

Error ForkGuard::inherited() {
  return {ErrorCode::shut_down, "the runtime belongs to the process that forked this one"};
}

}  // namespace cuactor::detail
