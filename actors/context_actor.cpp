#include <utility>

#include <cuactor/actors/context_actor.hpp>
#include <cuactor/actors/cudnn_actor.hpp>
#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/actors/stream/stream_driver.hpp>
#include <cuactor/actors/stream/stream_job.hpp>
#include <cuactor/base/async/timers.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail {

ContextActor::ContextActor(caf::actor_config& config, std::shared_ptr<DeviceRecord> device,
                           GenerationLease generation, std::shared_ptr<Promise<void>> opened)
    : DetachedActor(config, &generation->context_actor()),
      device_(std::move(device)),
      generation_(std::move(generation)),
      opened_(std::move(opened)) {}

caf::behavior ContextActor::make_behavior() {
  name_this_thread("cuactor-context");
  const Result<void> opened = guarded([this] { return open(); });
  if (!opened) {
    device_->supervision().fail_start(*generation_, opened.error());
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
        // The actor of a retired stream may not have ended yet.
        streams_[stream].push_back(std::move(start.job));
        if (streams_[stream].size() == 1) {
          start_stream_actor(stream);
        }
      },
      [this](StreamDown down) { stream_actor_ended(down.stream); },
      [this](Turn) { retry_refused(); },
      [this](Stop) {
        stopping_ = true;
        quit_if_done();
      },
  };
}

Result<void> ContextActor::open() {
  Supervision& supervision = device_->supervision();
  supervision.back_off(*generation_);
  Result<std::shared_ptr<Context>> context = supervision.retry_start(
      *generation_, [&] { return device_->open_context(supervision.current()); });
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

void ContextActor::start_stream_actor(std::size_t stream) {
  const std::shared_ptr<StreamJob> job = streams_.at(stream).front();
  const Result<caf::actor> actor = spawn_on_own_thread<CudnnActor>(system());
  if (actor) {
    (*actor)->attach_functor(mailer(StreamDown{stream}));
    post(*actor, StartStream{job});
    return;
  }
  job->driver().step_without_actor(actor.error());
  if (job->driver().has_ended()) {
    stream_actor_ended(stream);
    return;
  }
  if (refused_.empty()) {
    Timers::of_process().add(Clock::now() + std::chrono::milliseconds(10), mailer(Turn{}));
  }
  refused_.push_back(stream);
}

void ContextActor::retry_refused() {
  for (const std::size_t stream : std::exchange(refused_, {})) {
    start_stream_actor(stream);
  }
}

void ContextActor::stream_actor_ended(std::size_t stream) {
  std::list<std::shared_ptr<StreamJob>>& jobs = streams_.at(stream);
  if (!jobs.front()->driver().has_ended() &&
      device_->supervision().allow_stream_restart(*generation_)) {
    device_->log().warn(fmt::format("the actor of stream {} died, and is restarted", stream));
  } else {
    jobs.pop_front();
  }
  if (!jobs.empty()) {
    start_stream_actor(stream);
    return;
  }
  streams_.erase(stream);
  quit_if_done();
}

// Weak, since a dead actor keeps its functors for as long as anything names it.
std::function<void()> ContextActor::mailer(Mail mail) const {
  return [generation = std::weak_ptr(generation_), mail = std::move(mail)] {
    if (const GenerationLease alive = generation.lock()) {
      alive->context_actor().send(mail);
    }
  };
}

void ContextActor::quit_if_done() {
  if (stopping_ && streams_.empty()) {
    quit();
  }
}

void ContextActor::end() {
  streams_.clear();
  generation_.reset();
  device_.reset();
}

}  // namespace cuactor::detail
