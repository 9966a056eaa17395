#include <utility>

#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/messages/transfer/copy_job.hpp>

namespace cuactor::detail {

CopyJob::CopyJob(std::function<bool()> step, ThreadPool& pool) {
  state_->pool = &pool;
  state_->step = std::move(step);
}

CopyJob::~CopyJob() {
  state_->dropped = true;  // First, or step after step could win the lock.
  const std::scoped_lock lock(state_->mutex);
}

void CopyJob::start() {
  state_->busy = true;
  post_step(state_);
}

void CopyJob::post_step(const std::shared_ptr<State>& state) {
  const bool is_posted = state->pool->try_post([state] {
    if (take_step(*state)) {
      post_step(state);
    }
  });
  // Where the system gives no thread at all, a slow copy is better than none.
  while (!is_posted && take_step(*state)) {
  }
}

bool CopyJob::take_step(State& state) {
  const std::scoped_lock lock(state.mutex);
  const bool has_more = !state.dropped && state.step();
  state.busy = has_more;
  return has_more;
}

}  // namespace cuactor::detail
