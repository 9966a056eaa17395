#include <utility>

#include <cuactor/actors/context_actor.hpp>
#include <cuactor/actors/cudnn_actor.hpp>
#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/actors/stream/stream_charge.hpp>
#include <cuactor/actors/stream/stream_driver.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail {

ContextActor::ContextActor(caf::actor_config& config, std::shared_ptr<DeviceRecord> device,
                           Tenure generation, std::shared_ptr<Promise<void>> opened)
    : caf::event_based_actor(config),
      device_(std::move(device)),
      generation_(std::move(generation)),
      opened_(std::move(opened)) {
  generation_->context_actor().set(this);
}

caf::behavior ContextActor::make_behavior() {
  name_this_thread("cuactor-context");
  const Result<void> opened = guarded([this] { return open(); });
  if (!opened && opened_) {
    device_->supervision().close(Phase::cancelling, opened.error());
  } else if (!opened) {
    device_->supervision().fail(*generation_, opened.error(), Failure::device);
  }
  if (opened_) {
    opened_->settle(opened);
  }
  if (!opened) {
    return {};
  }
  return {
      [this](StartStream& start) {
        const std::size_t stream = start.charge->record().id();
        start_owner(streams_[stream] = std::move(start.charge));
      },
      [this](StreamDown down) { owner_ended(down.stream); },
      [this](Stop) {
        stopping_ = true;
        quit_if_done();
      },
  };
}

Result<void> ContextActor::open() {
  Supervision& supervision = device_->supervision();
  Result<std::shared_ptr<Context>> context = device_->open_context(supervision.current());
  CUACTOR_TRY(context);
  if (!supervision.set_context(*generation_, *context)) {
    (*context)->interrupt(generation_->reason());
    return generation_->reason();
  }
  const DeviceProperties& properties = device_->properties();
  device_->log().info(fmt::format("opened {} device {}, generation {}: {}",
                                  to_string(properties.backend), device_->options().ordinal,
                                  generation_->number(), properties.name));
  if (const Result<void> file = (*context)->timings().check_file(); !file) {
    device_->log().warn(file.error().message);
  }
  device_->recovery().start(generation_);
  return {};
}

void ContextActor::start_owner(const std::shared_ptr<StreamCharge>& charge) {
  const caf::actor owner = spawn_on_own_thread<CudnnActor>(system());
  owner->attach_functor([generation = std::weak_ptr(generation_), stream = charge->record().id()] {
    if (const Tenure alive = generation.lock()) {
      alive->context_actor().send(StreamDown{stream});
    }
  });
  post(owner, StartStream{charge});
}

void ContextActor::owner_ended(std::size_t stream) {
  const std::shared_ptr<StreamCharge>& charge = streams_.at(stream);
  if (!charge->driver().has_ended() && device_->supervision().allow_stream_restart(*generation_)) {
    device_->log().warn(fmt::format("the actor of stream {} died, and is restarted", stream));
    start_owner(charge);
    return;
  }
  streams_.erase(stream);
  quit_if_done();
}

void ContextActor::quit_if_done() {
  if (stopping_ && streams_.empty()) {
    quit();
  }
}

void ContextActor::on_exit() {
  if (device_) {
    generation_->context_actor().revoke();
    streams_.clear();
    generation_.reset();
    device_.reset();
  }
}

}  // namespace cuactor::detail
