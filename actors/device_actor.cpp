#include <utility>

#include <cuactor/actors/context_actor.hpp>
#include <cuactor/actors/device_actor.hpp>
#include <cuactor/actors/device_record.hpp>
#include <cuactor/device/process.hpp>

namespace cuactor::detail {

DeviceActor::DeviceActor(caf::actor_config& config, std::shared_ptr<DeviceRecord> device,
                         std::shared_ptr<Promise<void>> opened)
    : caf::event_based_actor(config), device_(std::move(device)), opened_(std::move(opened)) {
  device_->device_actor().set(this);
}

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

void DeviceActor::start_generation() {
  Tenure tenure = device_->supervision().begin();
  has_generation_ = tenure != nullptr;
  if (!tenure) {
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
  spawn_on_own_thread<ContextActor>(system(), device_->hold(), std::move(tenure),
                                    std::move(opened_))
      ->attach_functor(std::move(on_down));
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
    context->trim();
  }
}

void DeviceActor::quit_if_done() {
  if (stopping_ && !has_generation_) {
    quit();
  }
}

void DeviceActor::on_exit() {
  if (!device_) {
    return;
  }
  device_->device_actor().revoke();
  if (!stopping_ || has_generation_) {
    device_->supervision().lose({ErrorCode::internal, "its DeviceActor died"});
    device_->end_workers();
  }
  device_.reset();
}

}  // namespace cuactor::detail
