#include <string>

#include <cuactor/actors/cudnn_actor.hpp>
#include <cuactor/actors/stream/stream_charge.hpp>
#include <cuactor/actors/stream/stream_driver.hpp>
#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/base/process.hpp>

namespace cuactor::detail {

caf::behavior CudnnActor::make_behavior() {
  return {
      [this](StartStream& start) {
        charge_ = std::move(start.charge);
        name_this_thread("cuactor-s" + std::to_string(charge_->record().id()));
        thread_role = ThreadRole::owner;
        charge_->record().adopt(this);
        charge_->driver().take_over();
        take_turn();
      },
      [this](Turn) { take_turn(); },
  };
}

void CudnnActor::take_turn() {
  switch (charge_->driver().turn()) {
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
  if (charge_) {
    charge_->record().owner().revoke();
    charge_.reset();
  }
}

}  // namespace cuactor::detail
