#pragma once

#include <atomic>

#include <cuactor/base/fork_guard.hpp>

namespace cuactor::detail {

/// This process's one `T` for each `Tag`. It is never destroyed, and a forked child gets a new one.
template <class T, class Tag = T, class... Arguments>
T& per_process(const Arguments&... arguments) {
  struct Instance {
    T value;
    /// So that a leak checker still finds it.
    Instance* inherited;
    ForkGuard fork_guard{};
  };
  static constinit std::atomic<Instance*> latest{nullptr};
  Instance* instance = latest.load(std::memory_order_acquire);
  while (instance == nullptr || instance->fork_guard.is_inherited()) {
    auto* made = new Instance{T(arguments...), instance};
    if (latest.compare_exchange_strong(instance, made)) {
      return made->value;
    }
    delete made;
  }
  return instance->value;
}

}  // namespace cuactor::detail
