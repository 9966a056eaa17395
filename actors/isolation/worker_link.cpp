#include <algorithm>
#include <utility>

#include <cuactor/actors/isolation/program.hpp>
#include <cuactor/actors/isolation/worker_link.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/base/spin.hpp>

namespace cuactor::detail::isolation {
namespace {

constexpr wire::Id open_call = 1;
/// A process can end while another holds its socket, such as a fork of the application.
constexpr std::chrono::milliseconds liveness_period{500};
/// For a worker whose driver compiles the kernels from PTX, which is no hang.
constexpr std::chrono::milliseconds slow_start_limit = std::chrono::minutes(15);

}  // namespace

Result<std::shared_ptr<WorkerLink>> WorkerLink::start(Options options,
                                                      std::chrono::milliseconds delay,
                                                      OnLoss on_loss) {
  auto link = std::make_shared<WorkerLink>(std::move(options), std::move(on_loss));
  CUACTOR_TRY(start_detached_thread([link, delay] { link->run(delay); }));
  return link;
}

void WorkerLink::run(std::chrono::milliseconds delay) {
  name_this_thread("cuactor-link");
  std::unique_lock lock(mutex_);
  thread_ = std::this_thread::get_id();
  changed_.wait_for(lock, delay, [this] { return ending_ || stage_ != Stage::delayed; });
  stage_ = Stage::started;
  lock.unlock();

  if (const Result<void> ran = guarded([this] { return run_process(); }); !ran) {
    fail(ran.error());
  }
  channel_.close();

  lock.lock();
  process_ = 0;
  gone_ = true;
  OnLoss on_loss = std::exchange(on_loss_, nullptr);
  auto streams = std::exchange(streams_, {});
  changed_.notify_all();
  lock.unlock();
  streams.clear();
  if (on_loss) {
    static_cast<void>(guarded([&]() -> Result<void> {
      on_loss(cause_);
      return {};
    }));
  }
  on_loss = nullptr;
  lock.lock();
  finished_ = true;
  changed_.notify_all();
}

Result<void> WorkerLink::run_process() {
  if (ending_) {
    return {};
  }
  const Result<Process> process = [this]() -> Result<Process> {
    const Result<Descriptor> its_end = channel_.open();
    CUACTOR_TRY(its_end);
    return Process::spawn(options_.program, its_end->get(), options_.memory);
  }();
  CUACTOR_TRY(process);
  process_ = process->id();
  std::string remark;
  if (const Result<void> served = guarded([&] { return serve(*process, remark); }); !served) {
    fail(served.error());
  }
  const Process::Ending ending = process->end();
  if (stage_ == Stage::started) {
    return blame_shortage(
        failure(ending.by_signal ? ErrorCode::device_lost : ErrorCode::invalid_argument,
                "the worker {} {} before it said hello; a worker's main calls worker_main",
                options_.program, ending.how));
  }
  return failure(ErrorCode::device_lost, "the worker {}{}", ending.how, remark);
}

// Succeeds if the process ends by itself, or is asked to.
Result<void> WorkerLink::serve(const Process& process, std::string& remark) {
  const auto tick =
      std::clamp(options_.hang_limit / 4, std::chrono::milliseconds(1), liveness_period);
  wire::Decoder decoder;
  // When the worker started, and from then on when its current frame did.
  Clock::time_point since = Clock::now();
  while (!ending_) {
    const bool was_idle = stage_ == Stage::ready && !decoder.is_midway();
    if (channel_.poll(was_idle ? liveness_period : tick)
            ? !decoder.receive(channel_.socket())
            : process.has_ended() && !channel_.poll({})) {
      remark = decoder.is_midway() ? ", and its last message is cut off" : "";
      break;
    }
    bool advanced = was_idle;
    for (;; advanced = stage_ == Stage::ready) {
      Result<std::optional<wire::Report>> report = decoder.next_report();
      if (!report) {
        return broke_protocol(report.error().message);
      }
      if (!*report) {
        break;
      }
      std::unique_lock lock(mutex_);
      CUACTOR_TRY(std::visit([this](auto& held) { return accept(held); }, **report));
      changed_.notify_all();
      lock.unlock();
      ended_stream_.reset();
    }
    if (advanced) {
      since = Clock::now();
    } else if (std::chrono::floor<std::chrono::milliseconds>(Clock::now() - since) > time_limit()) {
      return failure(ErrorCode::device_lost, "the worker {} {} after {} ms (hang_limit)",
                     options_.program,
                     stage_ == Stage::ready     ? "had left a message cut off"
                     : stage_ == Stage::greeted ? "was not ready"
                                                : "had not said hello",
                     time_limit().count());
    }
  }
  return {};
}

std::chrono::milliseconds WorkerLink::time_limit() const {
  return starts_slowly_ && stage_ != Stage::ready ? std::max(options_.hang_limit, slow_start_limit)
                                                  : options_.hang_limit;
}

Error WorkerLink::broke_protocol(std::string_view what) const {
  if (stage_ == Stage::started) {
    return invalid("{} is no cuactor worker: it sent {}", options_.program, what);
  }
  return failure(ErrorCode::device_lost, "the worker was ended, since it sent {}", what);
}

Result<void> WorkerLink::accept(wire::Hello& hello) {
  if (stage_ != Stage::started) {
    return broke_protocol("a second hello");
  }
  if (const wire::Hello own = wire::own_hello(); hello != own) {
    return failure(
        ErrorCode::unsupported,
        "the worker {} is of cuactor {:.32} (protocol {:.32}), but this program is of {} "
        "(protocol {}); build both from the same version",
        options_.program, hello.version, hello.fingerprint, own.version, own.fingerprint);
  }
  stage_ = Stage::greeted;
  channel_.send(wire::encode(wire::Order{open_call, options_.open}));
  return {};
}

Result<void> WorkerLink::accept(wire::Answer& answer) {
  if (stage_ == Stage::greeted && answer.call == open_call) {
    if (const auto* error = std::get_if<Error>(&answer.value)) {
      return *error;
    }
    auto* ready = std::get_if<wire::Ready>(&answer.value);
    if (ready == nullptr || ready->properties.backend != options_.open.options.backend) {
      return broke_protocol("an answer that does not fit the opening of the device");
    }
    ready_ = std::move(*ready);
    stage_ = Stage::ready;
    options_.log.debug(fmt::format("worker {} is ready", process()));
    return {};
  }
  const auto call = calls_.find(answer.call);
  if (call == calls_.end() || call->second) {
    return broke_protocol("an answer to no call");
  }
  call->second = std::move(answer.value);
  return {};
}

Result<void> WorkerLink::accept(wire::Passed& passed) {
  const auto stream = streams_.find(passed.stream);
  if (stream == streams_.end() || passed.serial <= stream->second->reported ||
      passed.serial > stream->second->recorded) {
    return broke_protocol("progress that was never asked for");
  }
  stream->second->reported = passed.serial;
  return {};
}

Result<void> WorkerLink::accept(wire::Fault& fault) {
  if (stage_ == Stage::started) {
    return broke_protocol("no hello");
  }
  if (fault.cause.code == ErrorCode::device_lost ||
      (fault.cause.code == ErrorCode::resource_exhausted && stage_ != Stage::ready)) {
    return std::move(fault.cause);
  }
  return caused_by(ErrorCode::device_lost, "work failed in the worker",
                   std::make_shared<const Error>(std::move(fault.cause)));
}

Result<void> WorkerLink::accept(wire::SlowStart& slow_start) {
  if (stage_ != Stage::greeted) {
    return broke_protocol("a notice of a slow start at the wrong time");
  }
  starts_slowly_ = true;
  options_.log.warn(slow_start.notice);
  return {};
}

Result<void> WorkerLink::accept(wire::StreamEnded& ended) {
  const auto stream = streams_.extract(ended.stream);
  if (!stream) {
    return broke_protocol("the end of a stream that it does not have");
  }
  ended_stream_ = std::move(stream.mapped());
  return {};
}

Result<wire::Ready> WorkerLink::take_over(OnLoss on_loss) {
  std::unique_lock lock(mutex_);
  if (stage_ == Stage::delayed) {
    stage_ = Stage::started;
    changed_.notify_all();
  }
  changed_.wait(lock, [this] { return gone_ || (ready_ && !ending_); });
  if (gone_ || !ready_) {
    return cause_;
  }
  std::swap(on_loss_, on_loss);
  return std::move(*ready_);
}

void WorkerLink::post(wire::Order::Body body) {
  post_frame(wire::encode(wire::Order{0, std::move(body)}));
}

void WorkerLink::post_frame(wire::Bytes frame) {
  if (takes_orders()) {
    channel_.send(std::move(frame));
  }
}

Result<wire::Value> WorkerLink::exchange(const char* what, wire::Order::Body body) {
  CUACTOR_TRY(status());
  if (ending_) {  // What was posted before it may have been dropped.
    return wait_until_gone();
  }
  const wire::Id id = next_id();
  wire::Bytes frame = wire::encode(wire::Order{id, std::move(body)});
  std::unique_lock lock(mutex_);
  std::optional<wire::Value>& slot = calls_[id];
  lock.unlock();
  channel_.send(std::move(frame));
  lock.lock();
  changed_.wait_until(lock, deadline_after(options_.hang_limit), [&] { return slot || gone_; });
  std::optional<wire::Value> value = std::move(slot);
  calls_.erase(id);
  lock.unlock();
  if (!value) {
    return end_with(failure(ErrorCode::device_lost,
                            "the worker was ended, since {} took more than {} ms (hang_limit)",
                            what, options_.hang_limit.count()));
  }
  if (auto* error = std::get_if<Error>(&*value)) {
    return error->code == ErrorCode::device_lost ? end_with(std::move(*error)) : std::move(*error);
  }
  return std::move(*value);
}

Error WorkerLink::reject(const char* what) {
  return end_with(broke_protocol(fmt::format("an answer that does not fit {}", what)));
}

Error WorkerLink::end_with(Error cause) {
  fail(std::move(cause));
  return wait_until_gone();
}

Error WorkerLink::wait_until_gone() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return gone_.load(); });
  return cause_;
}

std::shared_ptr<StreamProgress> WorkerLink::list_stream(std::shared_ptr<StreamPort> port) {
  auto progress = std::make_shared<StreamProgress>();
  progress->stream = next_id();
  progress->port = std::move(port);
  const std::scoped_lock lock(mutex_);
  return streams_[progress->stream] = progress;
}

void WorkerLink::unlist_stream(const StreamProgress& progress) {
  if (!fork_guard_.is_inherited()) {
    const std::scoped_lock lock(mutex_);
    streams_.erase(progress.stream);
  }
}

Result<void> WorkerLink::wait_until_passed(const StreamProgress& progress, std::uint64_t serial) {
  CUACTOR_TRY(status());
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return gone_ || progress.reported >= serial; });
  return status();
}

Result<void> WorkerLink::status() const {
  if (fork_guard_.is_inherited()) {
    return ForkGuard::inherited();
  }
  return gone_ ? cause_ : Result<void>{};
}

void WorkerLink::fail(Error cause) {
  if (fork_guard_.is_inherited()) {
    return;
  }
  const std::scoped_lock lock(mutex_);
  if (!ending_) {
    cause_ = std::move(cause);
    ending_ = true;
    changed_.notify_all();
    channel_.wake();
  }
}

void WorkerLink::dismiss() {
  if (fork_guard_.is_inherited()) {
    return;
  }
  OnLoss dropped;
  {
    const std::scoped_lock lock(mutex_);
    dropped.swap(on_loss_);
  }
  fail({ErrorCode::shut_down, "the device has closed its worker"});
}

void WorkerLink::join() {
  if (!fork_guard_.is_inherited()) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return finished_ || thread_ == std::this_thread::get_id(); });
  }
}

}  // namespace cuactor::detail::isolation
