#include <utility>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/actors/state/recovery.hpp>
#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/messages/commands/event.hpp>
#include <cuactor/messages/queue/current_stream.hpp>

namespace cuactor::detail {
namespace {

constinit thread_local const Recovery* running = nullptr;

}  // namespace

void Recovery::start(GenerationLease generation) {
  if (kept_.empty() && hooks_.entries().empty()) {
    device_->supervision().serve(*generation);
    return;
  }
  ThreadPool::for_continuations().post(
      [this, device = device_->hold(), generation = std::move(generation)]() mutable {
        const auto stream = device->stream_table().lease(Priority::normal, device->options().queue);
        thread_role = ThreadRole::application;  // So that a large model waits for room.
        running = this;
        stream_ = stream.get();
        std::optional<Error> hook_error = run(*generation, stream);
        running = nullptr;
        set_current_streams(nullptr);
        device->supervision().serve(*generation, std::move(hook_error));
        stream_ = nullptr;
        generation.reset();
      });
}

std::optional<Error> Recovery::run(Generation& generation,
                                   const std::shared_ptr<SubmitQueue>& stream) {
  const Future<void> restored =
      kept_.restore(*stream, device_->health().read().error.value_or(Error{}));
  static_cast<void>(synchronize(*stream).get());
  device_->supervision().set_restored(generation);

  std::optional<Error> first;
  const auto report = [&](const char* step, const Error& failure) {
    const Error error = within(step, failure);
    device_->log().error(error.message);
    first = first.value_or(error);
  };
  if (generation.phase() == Phase::open && !restored.get()) {
    report("a kept tensor was not loaded again", restored.get().error());
  }
  for (const auto& hook : hooks_.entries()) {
    if (generation.phase() != Phase::open) {
      break;
    }
    if (const Result<void> done = hook->call(stream); !done) {
      report("on_restart", done.error());
    }
  }
  return first;
}

bool Recovery::lets_pass(SubmitQueue& stream) const {
  const SubmitQueue* own = stream_;
  if (own == nullptr) {
    return false;
  }
  const auto* current = find_current_stream(stream.home());
  return is_in_hook() || &stream == own || (current != nullptr && current->get() == own);
}

bool Recovery::is_in_hook() const {
  return running == this;
}

}  // namespace cuactor::detail
