#include <utility>

#include <cuactor/actors/context_actor.hpp>
#include <cuactor/actors/cudnn_actor.hpp>
#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/actors/stream/stream_driver.hpp>
#include <cuactor/actors/stream/stream_job.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail {

ContextActor::ContextActor(caf::actor_config& config, std::shared_ptr<DeviceRecord> device,
                           GenerationLease generation, std::shared_ptr<Promise<void>> opened)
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
        const std::size_t stream = start.job->record().id();
        start_stream_actor(streams_[stream] = std::move(start.job));
      },
      [this](StreamDown down) { stream_actor_ended(down.stream); },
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
    if (WorkerControl* worker = (*context)->worker()) {
      worker->interrupt(generation_->reason());
    }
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

void ContextActor::start_stream_actor(const std::shared_ptr<StreamJob>& job) {
  const caf::actor actor = spawn_on_own_thread<CudnnActor>(system());
  actor->attach_functor([generation = std::weak_ptr(generation_), stream = job->record().id()] {
    if (const GenerationLease alive = generation.lock()) {
      alive->context_actor().send(StreamDown{stream});
    }
  });
  post(actor, StartStream{job});
}

void ContextActor::stream_actor_ended(std::size_t stream) {
  const std::shared_ptr<StreamJob>& job = streams_.at(stream);
  if (!job->driver().has_ended() && device_->supervision().allow_stream_restart(*generation_)) {
    device_->log().warn(fmt::format("the actor of stream {} died, and is restarted", stream));
    start_stream_actor(job);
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
