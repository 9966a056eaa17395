#include <sstream>
#include <utility>

#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/repository/served_version.hpp>

namespace cuactor::detail::serving {

ServedVersion::ServedVersion(const ModelSource& source, std::shared_ptr<Gate> continuations)
    : name_(source.name),
      number_(source.version),
      label_(fmt::format("{}/{}", name_, number_)),
      file_(source.file),
      settings_(source.settings),
      continuations_(std::move(continuations)) {}

// The generation shows a restart at once, before the actor has heard of it.
bool ServedVersion::can_answer() const {
  return instance_ && !trouble_ && instance_->is_open() && instance_->generation() == generation_;
}

bool ServedVersion::is_ready() const {
  Lock lock(mutex_);
  const std::shared_ptr<ModelInstance> instance = can_answer() ? instance_ : nullptr;
  lock.unlock();
  return instance && instance->device().health().stalled.empty();
}

VersionReport ServedVersion::report() const {
  Lock lock(mutex_);
  VersionReport report{.status = {}, .counters = counters_};
  const std::shared_ptr<const ModelStatus> description = description_;
  const std::optional<Error> trouble = trouble_;
  const bool answers = can_answer();
  const std::size_t unanswered = unanswered_;
  const std::shared_ptr<ModelInstance> instance = instance_;
  if (instance) {
    instance->users().enter();
  }
  lock.unlock();

  ModelStatus& status = report.status;
  if (description) {
    status = *description;
  }
  status.name = name_;
  status.version = number_;
  status.settings = settings_;
  status.error = trouble;
  status.succeeded = {report.counters.latency.count, report.counters.latency.sum};
  status.failed = report.counters.failed;
  status.last_run = report.counters.last_run;
  if (instance) {
    status.statistics = instance->model().statistics();
    status.memory_bytes = instance->client().live_bytes();
    instance->users().leave();
    const Health health = instance->device().health();
    status.worker_process = health.worker_process;
    if (!trouble && (!answers || !health.stalled.empty())) {
      std::ostringstream text;
      text << "its device is " << health;
      status.error = Error{ErrorCode::unavailable, text.str()};
    }
  }
  add_statistics(status.statistics, report.counters.earlier);
  status.statistics.load.requests = unanswered;
  const auto refused = report.counters.errors.find(ErrorCode::overloaded);
  status.statistics.overloaded = refused == report.counters.errors.end() ? 0 : refused->second;
  status.state = answers && !status.error ? ModelState::ready : ModelState::restarting;
  return report;
}

void ServedVersion::serve(const std::shared_ptr<ModelInstance>& instance,
                          std::uint64_t generation) {
  const Model& model = instance->model();
  auto description =
      std::make_shared<const ModelStatus>(ModelStatus{.inputs = model.inputs(),
                                                      .outputs = model.outputs(),
                                                      .why_not_batched = model.why_not_batched()});
  Lock lock(mutex_);
  description_ = std::move(description);
  instance_ = instance;
  generation_ = generation;
  trouble_.reset();
  is_refusing_ = false;
  if (!held_.empty()) {
    lock.unlock();
    ThreadPool::for_continuations().post([self = shared_from_this()] { self->release_held(); });
  }
}

void ServedVersion::hold(Error reason) {
  const std::scoped_lock lock(mutex_);
  trouble_ = std::move(reason);
}

void ServedVersion::let_go() {
  std::shared_ptr<ModelInstance> dropped;  // Outlives the lock.
  const std::scoped_lock lock(mutex_);
  dropped.swap(instance_);
}

void ServedVersion::note_stall() {
  const std::scoped_lock lock(mutex_);
  ++stalls_;
}

void ServedVersion::inherit(const ModelStatistics& statistics) {
  const std::scoped_lock lock(mutex_);
  add_statistics(counters_.earlier, statistics);
}

void ServedVersion::close(std::function<void()> drained) {
  Lock lock(mutex_);
  is_closed_ = true;
  if (unanswered_ + answering_ > 0) {
    drained_ = std::move(drained);
    return;
  }
  lock.unlock();
  drained();
}

}  // namespace cuactor::detail::serving
