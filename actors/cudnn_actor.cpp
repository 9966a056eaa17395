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
        take_turn();
      },
      [this](Turn) { take_turn(); },
  };
}

void CudnnActor::take_turn() {
  switch (job_->driver().turn()) {
    case StreamDriver::Next::turn_again:
      post(this, Turn{});
      break;
    case StreamDriver::Next::sleep:
      break;
    case StreamDriver::Next::end:
      quit();
      break;
  }
}

void CudnnActor::on_exit() {
  if (job_) {
    job_->record().actor().revoke();
    job_.reset();
  }
}

}  // namespace cuactor::detail
