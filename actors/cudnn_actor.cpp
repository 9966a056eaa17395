#include <string>

#include <cuactor/actors/cudnn_actor.hpp>
#include <cuactor/actors/stream/stream_driver.hpp>
#include <cuactor/actors/stream/stream_job.hpp>
#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/base/process.hpp>

namespace cuactor::detail {

caf::behavior CudnnActor::make_behavior() {
  return {
      [this](StartStream& start) {
        job_ = std::move(start.job);
        name_this_thread("cuactor-s" + std::to_string(job_->record().id()));
        thread_role = ThreadRole::stream_actor;
        job_->record().adopt(this);
        job_->driver().take_over();
        drive();
      },
      [this](Turn) { drive(); },
  };
}

void CudnnActor::drive() {
  job_->record().turn().reclaim();
  if (take_turn(*this, job_->driver()) == Poller::Next::sleep) {
    job_->driver().offer_turn();
  }
}

void CudnnActor::end() {
  if (job_) {
    job_->record().turn().reclaim();
    job_->record().actor().revoke();
    job_.reset();
  }
}

}  // namespace cuactor::detail
