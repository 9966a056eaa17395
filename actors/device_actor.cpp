#include <algorithm>
#include <stop_token>
#include <utility>

#include <cuactor/actors/context_actor.hpp>
#include <cuactor/actors/device_actor.hpp>
#include <cuactor/actors/handles/caf_message.hpp>
#include <cuactor/actors/handles/handles.hpp>
#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/actors/stream/stream_job.hpp>
#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail {

DeviceActor::DeviceActor(caf::actor_config& config, std::shared_ptr<DeviceRecord> device,
                         std::shared_ptr<Promise<void>> opened)
    : DetachedActor(config, &device->device_actor()),
      record_(device->weak_from_this()),
      device_(std::move(device)),
      opened_(std::move(opened)) {}

caf::behavior DeviceActor::make_behavior() {
  name_this_thread("cuactor-device");
  start_generation();
  return {
      [this](ContextDown& down) {
        if (down.generation->phase() == Phase::open) {
          device_->supervision().fail(
              *down.generation, {ErrorCode::internal, "its ContextActor died"}, Failure::actor);
        }
      },
      [this](GenerationOver) {
        clear_generation();
        start_generation();
        stopping_ = stopping_ || !has_generation_;  // Its monitors hear of a loss.
        quit_if_done();
      },
      [this](Stop) {
        stopping_ = true;
        if (Supervision& supervision = device_->supervision();
            supervision.current() != supervision.last_opened()) {
          device_->end_workers();  // One may be starting.
        }
        quit_if_done();
      },
  };
}

// A request takes its dependencies here, so that messages and direct sends keep one order.
bool DeviceActor::intercept(const caf::mailbox_element& mail) const {
  const auto& content = mail.content();
  if (content.match_elements<ContextDown>() || content.match_elements<GenerationOver>() ||
      content.match_elements<Stop>()) {
    return false;
  }
  if (content.match_elements<caf::exit_msg>()) {
    // One caller's death must not end the device for all, though it was linked.
    const auto& exit = content.get_as<caf::exit_msg>(0);
    return exit.reason != caf::exit_reason::kill || (exit.source && exit.source != address());
  }
  Future<caf::message> answer =
      content.match_elements<Message>()
          ? submit(content.get_as<Message>(0))
          : Futures::settled<caf::message>(invalid("a device's actor takes a cuactor::Message"));
  if (!mail.sender || !mail.mid.is_request()) {
    return true;
  }
  // CAF's `response_promise` is not safe on another thread.
  auto reply = [sender = mail.sender, id = mail.mid.response_id()](Result<caf::message> result) {
    post(sender, result ? std::move(*result) : caf::make_message(to_caf_error(result.error())), id);
  };
  if (Futures::is_ready(answer)) {
    reply(std::move(answer).get());
  } else {
    // Not on the stream's thread, since the last handle to an actor destroys its state.
    std::move(answer).then(std::move(reply));
  }
  return true;
}

Future<caf::message> DeviceActor::submit(const Message& message) const {
  // The sender may be CAF's clock, or another thread that is no actor's and must not wait either.
  const ThreadRole role = std::exchange(thread_role, std::max(thread_role, ThreadRole::borrowed));
  Result<Future<caf::message>> sent = guarded([&]() -> Result<Future<caf::message>> {
    ErasedRequest* erased = message.erased_.get();
    const std::shared_ptr<DeviceRecord> device = record_.lock();
    if (!device) {
      return Error{ErrorCode::shut_down, "Message: the runtime has shut down"};
    }
    if (erased == nullptr) {
      return invalid("Message: it holds no request");
    }
    if (erased->sent.exchange(true)) {
      return invalid("Message: it was sent before, and its request is gone");
    }
    if (!erased->stream) {
      return erased->send(Handles::device(*device), erased->options);
    }
    if (&Handles::record(*erased->stream).services() == device.get()) {
      return erased->send(*erased->stream, erased->options);
    }
    // Cancelled beforehand, so that it only marks what it was to write.
    std::stop_source refusal;
    refusal.request_stop();
    erased->send(*erased->stream, {.stop = refusal.get_token()});
    return invalid("Message: its stream is another device's");
  });
  thread_role = role;
  return sent ? std::move(*sent) : Futures::settled<caf::message>(sent.error());
}

void DeviceActor::start_generation() {
  GenerationLease lease = device_->supervision().begin(StreamJob::start);
  has_generation_ = lease != nullptr;
  if (!lease) {
    if (opened_) {
      opened_->settle(device_->status());
    }
    device_->end_workers();
    return;
  }
  // Weak, since a dead actor keeps its functors for as long as anything names it.
  auto on_down = [device = device_->weak_from_this(),
                  generation = std::weak_ptr(device_->supervision().current())] {
    const std::shared_ptr<DeviceRecord> alive = device.lock();
    if (ContextDown down{generation.lock()}; alive && down.generation) {
      alive->device_actor().send(std::move(down));
    }
  };
  Supervision& supervision = device_->supervision();
  const Result<caf::actor> actor = supervision.retry_start(*lease, [&] {
    return spawn_on_own_thread<ContextActor>(system(), device_->hold(), lease, opened_);
  });
  if (actor) {
    (*actor)->attach_functor(std::move(on_down));
  } else {
    supervision.fail_start(*lease, actor.error());
  }
  if (const auto opened = std::exchange(opened_, nullptr); opened && !actor) {
    opened->settle(actor.error());
  }
}

// Stale buffers keep their context, but need not keep what it has cached.
void DeviceActor::clear_generation() {
  for (StreamRecord* stream : device_->streams()) {
    stream->leave_generation();
  }
  if (device_->status()) {
    device_->kept().release();
  }
  const std::shared_ptr<Generation> generation = device_->supervision().current();
  const std::shared_ptr<Context>& context = generation->context();
  if (!context || generation->phase() == Phase::abandoning || process_is_exiting() ||
      !context->bind_thread()) {
    return;
  }
  generation->plans().clear();
  // The next worker takes the pinned pool over.
  if (!device_->is_isolated() || !device_->status()) {
    context->memory().trim();
    context->pinned().trim();
  }
}

void DeviceActor::quit_if_done() {
  if (stopping_ && !has_generation_) {
    quit(to_caf_error(device_->supervision().reason()));
  }
}

void DeviceActor::end() {
  if (!stopping_ || has_generation_) {
    device_->supervision().lose({ErrorCode::internal, "its DeviceActor died"});
    device_->end_workers();
  }
  device_.reset();
}

}  // namespace cuactor::detail
