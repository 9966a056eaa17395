#include <utility>

#include <cuactor/actors/handles/handles.hpp>
#include <cuactor/actors/state/recovery.hpp>
#include <cuactor/base/async/current_streams.hpp>
#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/base/async/workers.hpp>

namespace cuactor::detail {
namespace {

constinit thread_local const Recovery* running = nullptr;

}  // namespace

void Recovery::start(Tenure generation) {
  if (kept_.empty() && hooks_.entries().empty()) {
    device_->supervision().serve(*generation);
    return;
  }
  Workers::for_continuations().post(
      [this, device = device_->hold(), generation = std::move(generation)]() mutable {
        const Stream stream = Handles::device(*device).dedicated_stream();
        thread_role = ThreadRole::application;  // So that a large model waits for room.
        running = this;
        stream_ = &Handles::record(stream);
        std::optional<Error> hook_error = run(*generation, stream);
        running = nullptr;
        set_current_streams(nullptr);
        device->supervision().serve(*generation, std::move(hook_error));
        stream_ = nullptr;
        generation.reset();
      });
}

std::optional<Error> Recovery::run(Generation& generation, const Stream& stream) {
  kept_.restore(Handles::record(stream), device_->health().read().error.value_or(Error{}));
  static_cast<void>(stream.synchronize().get());
  device_->supervision().set_restored(generation);

  std::optional<Error> first;
  for (const auto& hook : hooks_.entries()) {
    if (generation.phase() != Phase::open) {
      break;
    }
    // Continuations and coroutines inherit the current stream, and pass the hold by that.
    const StreamGuard guard(stream);
    if (const Result<void> done = hook->call(stream); !done) {
      const Error error = within("on_restart", done.error());
      device_->log().error(error.message);
      first = first.value_or(error);
    }
  }
  return first;
}

bool Recovery::lets_pass(Intake& stream) const {
  const Intake* own = stream_;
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
