#include <utility>

#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/async/timers.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/serving/repository/model_actor.hpp>

namespace cuactor::detail::serving {
namespace {

/// While attempts keep meeting new faults, runs are held this long before they are refused.
constexpr std::chrono::seconds longest_hold{30};
/// After this long without a pause, the next is short again.
constexpr std::chrono::seconds backoff_memory{60};

template <class Message>
auto model_mailer(VersionRef version) {
  return [version = std::move(version)] { send_typed<ModelHandle>(version->actor(), Message{}); };
}

}  // namespace

ModelActor::ModelActor(caf::actor_config& config, std::shared_ptr<RepositoryRecord> repository,
                       VersionWork work)
    : TypedActor(config, &work.version->actor()),
      repository_(std::move(repository)),
      work_(std::move(work)) {}

ModelHandle::behavior_type ModelActor::make_behavior() {
  name_this_thread("cuactor-model");
  attempt();
  return {
      [this](CheckDevice) {
        if (stage_ == Stage::serving) {
          check_device();
        } else if (stage_ == Stage::pausing && Clock::now() >= paused_until_) {
          attempt();
        }
      },
      [this](AttemptEnded& ended) { attempt_ended(ended); },
      // Until it is drained, it goes on recovering, for the sake of the runs that it holds.
      [this](RetireVersion) { work_.version->close(model_mailer<VersionDrained>(work_.version)); },
      [this](VersionDrained) {
        is_drained_ = true;
        work_.stop.request_stop();
        if (stage_ == Stage::serving || stage_ == Stage::pausing) {
          release();
        }
      },
      [this](VersionReleased) { quit(); },
  };
}

void ModelActor::attempt() {
  stage_ = Stage::attempting;
  ThreadPool::for_continuations().post([repository = repository_.get(), work = work_,
                                        instance = std::exchange(instance_, nullptr)]() mutable {
    working_for = repository;
    Result<std::uint64_t> generation = guarded([&] { return work.bring_up(instance); });
    working_for = nullptr;
    send_typed<ModelHandle>(work.version->actor(),
                            AttemptEnded{std::move(instance), std::move(generation)});
  });
}

void ModelActor::attempt_ended(const AttemptEnded& ended) {
  instance_ = ended.instance;
  const bool is_first = generation_ == 0;
  if (is_drained_) {
    release();
    return;
  }
  if (ended.generation) {
    serve(*ended.generation);
    return;
  }
  const Error& error = ended.generation.error();
  const bool is_fault = error.code == ErrorCode::device_lost;
  if (is_first) {
    // The fault may have been a neighbour's. If it was this version's, neighbours pay for each try.
    if (is_fault && ++failed_loads_ < 2) {
      attempt();
    } else {
      send_typed<RepositoryHandle>(repository_->actor, VersionLoaded{work_.version, error});
      release();
    }
    return;
  }
  repository_->log.warn(within(work_.version->label() + " is not back yet", error).message);
  if ((is_fault || error.code == ErrorCode::overloaded) &&
      Clock::now() - down_since_ < longest_hold) {
    work_.version->hold(error);
  } else {
    work_.version->refuse(error);
  }
  repository_->watchers.notify();
  pause_and_attempt();
}

void ModelActor::serve(std::uint64_t generation) {
  stage_ = Stage::serving;
  is_stalled_ = false;
  work_.version->serve(instance_, generation);
  if (std::exchange(generation_, generation) == 0) {
    send_typed<RepositoryHandle>(repository_->actor, VersionLoaded{work_.version, {}});
  } else {
    repository_->log.info(work_.version->label() + " is ready again");
    repository_->watchers.notify();
  }
  // Its first call covers whatever has happened since the attempt ended.
  health_ = instance_->device().watch_health(
      [check = model_mailer<CheckDevice>(work_.version)](const Health&) { check(); });
}

void ModelActor::check_device() {
  const Health health = instance_->device().health();
  const bool is_lost = health.state == DeviceState::lost;
  if (is_lost || health.generation != generation_) {
    health_.cancel();
    down_since_ = Clock::now();
    work_.version->hold(*health.error);
    repository_->log.warn(within(work_.version->label() + " is restarting", *health.error).message);
    repository_->watchers.notify();
    if (is_lost) {
      pause_and_attempt();
    } else {
      attempt();
    }
  } else if (health.state == DeviceState::shut_down) {
    work_.version->refuse(repository_has_shut_down());
  } else if (is_stalled_ == health.stalled.empty()) {
    is_stalled_ = !is_stalled_;
    if (is_stalled_) {
      work_.version->note_stall();
      repository_->log.warn(work_.version->label() + " is not ready, since its device has stalled");
    } else {
      repository_->log.info(work_.version->label() + " is ready again");
    }
    repository_->watchers.notify();
  }
}

void ModelActor::pause_and_attempt() {
  stage_ = Stage::pausing;
  if (Clock::now() - paused_until_ > backoff_memory) {
    backoff_ = first_pause;
  }
  paused_until_ = Clock::now() + backoff_.next();
  Timers::of_process().add(paused_until_, model_mailer<CheckDevice>(work_.version));
}

void ModelActor::release() {
  stage_ = Stage::releasing;
  health_.cancel();
  ThreadPool::for_continuations().post([repository = repository_.get(), work = work_,
                                        instance = std::exchange(instance_, nullptr)]() mutable {
    working_for = repository;
    work.tear_down(std::exchange(instance, nullptr));
    working_for = nullptr;
    send_typed<ModelHandle>(work.version->actor(), VersionReleased{});
  });
}

// Only an actor that is killed, or that throws, ends at another stage.
void ModelActor::end() {
  if (stage_ != Stage::releasing) {
    work_.stop.request_stop();
    work_.version->refuse({ErrorCode::internal, "its actor died"});
    release();
  }
}

}  // namespace cuactor::detail::serving
