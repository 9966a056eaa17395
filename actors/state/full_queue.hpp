#pragma once

// For a sender that has found no room, in a stream's queue or in a batcher's.

#include <mutex>

#include <cuactor/actors/mail/mail.hpp>
#include <cuactor/base/async/scheduler_hook.hpp>
#include <cuactor/base/async/thread_role.hpp>

namespace cuactor::detail {

inline bool may_wait_for_room() {
  return thread_role == ThreadRole::application && !is_in_actor();
}

/// In a test that shuffles, nothing else would make room.
inline void let_work_advance(std::unique_lock<std::mutex>& lock) {
  if (SchedulerHook* scheduler = SchedulerHook::for_caller()) [[unlikely]] {
    lock.unlock();
    scheduler->poll();
    lock.lock();
  }
}

}  // namespace cuactor::detail
