#include <algorithm>
#include <utility>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/actors/stream/stream_resources.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/backends.hpp>
#include <cuactor/messages/queue/budget.hpp>
#include <cuactor/messages/tensor/storage.hpp>
#include <cuactor/testing/controller_state.hpp>
#include <cuactor/testing/faults.hpp>

namespace cuactor::detail {

using testing::Fault;

namespace {

std::vector<Dims> shapes_of(const Box& box) {
  std::vector<Dims> shapes;
  for (std::size_t index = 0; index < box.operands().size(); ++index) {
    const Storage* storage = box.operands()[index].storage.get();
    const bool is_token = storage != nullptr && storage->size() == 0 && storage->generation() == 0;
    if (storage != nullptr && !is_token) {
      shapes.push_back(box.arguments().tensors[index].shape);
    }
  }
  return shapes;
}

}  // namespace

Result<DeviceOptions> ControllerState::adapt(DeviceOptions options) {
  if (options_.devices == 0) {
    return Error{ErrorCode::no_device, "there is no device (ControllerOptions::devices = 0)"};
  }
  options.backend = Backend::mock;
  CUACTOR_TRY(
      check_ordinal({.backend = options.backend, .ordinal = options.ordinal}, options_.devices));
  if (options.isolated && options_.shapes_only) {
    return Error{ErrorCode::unsupported,
                 "an isolated device cannot be shapes_only, since its worker holds its memory"};
  }
  if (options.memory_limit == 0 || options.memory_limit > options_.memory_bytes) {
    options.memory_limit = options_.memory_bytes;
  }
  return options;
}

Result<std::shared_ptr<Context>> ControllerState::open_context(const ContextOptions& options) {
  return options_.shapes_only ? open_hollow_mock(options) : open_mock(options);
}

void ControllerState::opened(std::shared_ptr<DeviceRecord> device) {
  const std::scoped_lock lock(mutex_);
  if (!has_ended_) {
    devices_.push_back(std::move(device));
  }
}

// Without `drain`, the requests that have started still run, and the actors cancel the others.
void ControllerState::shutting_down(bool drain, Clock::time_point deadline) {
  Lock lock(mutex_);
  if (has_ended_ || std::exchange(is_closing_, true)) {
    return;
  }
  if (drain) {
    lock.unlock();
    release({});
    finish_plans();
  } else {
    std::vector<PendingRequest*> started = pending_.all();
    std::erase_if(started, [](const PendingRequest* item) { return !item->has_started; });
    std::vector<Position> awaited;
    for (PendingRequest* item : started) {
      item->is_held = false;
      if (pending_.obstacle(*item) == nullptr) {
        awaited.push_back(item->position);
      }
    }
    wake(lock, started);
    const auto has_settled = [this](Position item) { return pending_.find(item) == nullptr; };
    await([&] { return std::ranges::all_of(awaited, has_settled); }, deadline);
  }
  if (scheduler_ != nullptr) {
    scheduler_->give_up_turn();
  }
}

void ControllerState::ordered(StreamRecord& stream, const Queued& request, Generation& generation,
                              const Budget* client) {
  const std::scoped_lock lock(mutex_);
  if (has_ended_) {
    return;
  }
  if (scheduler_ != nullptr) {
    scheduler_->note_send();
  }
  Box& box = *request.box;
  PendingRequest& item =
      pending_.add({.record = {.name = box.name(),
                               .device = index_of(stream.device()),
                               .stream = stream.id(),
                               .client = client == nullptr ? "" : client->owner(),
                               .shapes = shapes_of(box)},
                    .position = {&stream, request.sequence},
                    .dependencies = request.dependencies,
                    .box = &box,
                    .generation = &generation,
                    .sent = ++last_sent_});
  if (box.purpose() == Purpose::mark) {
    return;
  }
  item.record.number = ++last_number_;
  if (is_closing_) {
    return;
  }
  item.fault = script_.take_fault(item.record);
  if (item.fault == Fault::slow_plan) {
    renew_hold_limit();
  }
  item.is_held = script_.holds(item.record, generation.number()) &&
                 !stream.device().recovery().lets_pass(stream);
  if (item.is_held && pending_.count(stream) <= stream.device().options().launch_window) {
    start_held(stream);
  }
}

// On the sender's thread, so that a test need not wait before it cancels.
void ControllerState::start_held(const StreamRecord& stream) {
  if (!has_held_ || is_closing_) {
    return;
  }
  for (PendingRequest* item : pending_.oldest(stream, stream.device().options().launch_window)) {
    if (item->awaits_plan()) {
      break;
    }
    if (item->is_held && !item->is_ending() && !std::exchange(item->has_started, true)) {
      item->box->commit();
    }
  }
}

std::vector<std::string> ControllerState::held_back(const StreamRecord& stream) {
  std::vector<std::string> names;
  const std::scoped_lock lock(mutex_);
  for (const PendingRequest* item :
       pending_.oldest(stream, stream.device().options().launch_window)) {
    if (item->ran == 0 && (item->has_started || item->awaits_plan())) {
      names.push_back(item->record.name);
    }
  }
  return names;
}

bool ControllerState::may_launch(Position request) {
  const std::scoped_lock lock(mutex_);
  PendingRequest* item = pending_.find(request);
  if (item == nullptr || item->ran != 0) {
    return true;
  }
  // A fault waits for what comes before it, so that it always spares the same requests.
  if (item->is_held || item->awaits_plan() || (scheduler_ != nullptr && !item->has_turn) ||
      (item->fault && !pending_.is_next(*item))) {
    return false;
  }
  item->ran = ++last_ran_;
  return true;
}

Result<Progress> ControllerState::launch(Position request, Box& box, StreamResources& resources) {
  StreamRecord& stream = StreamRecord::of(*request.stream);
  const std::uint64_t restarts = stream.device().health().read().restarts;
  Lock lock(mutex_);
  PendingRequest* item = pending_.find(request);
  if (item == nullptr) {
    lock.unlock();
    return box.launch(resources);
  }
  if (const auto dying = dying_.find(&stream); dying != dying_.end()) {
    if (dying->second == restarts) {
      return Progress::polling;
    }
    dying_.erase(dying);
  }
  const testing::RequestRecord record = item->record;
  Generation& generation = *item->generation;
  std::optional<Fault> fault = std::exchange(item->fault, std::nullopt);
  if (fault == Fault::stream_actor_dies) {
    dying_[&stream] = restarts;
  } else if (fault == Fault::context_actor_dies) {
    // It lasts until the generation ends for it, which one that is closing does not.
    fault = item->fault = is_closing_ ? std::nullopt : fault;
  }
  const bool kills = fault == Fault::stream_actor_dies || fault == Fault::context_actor_dies;
  lock.unlock();

  // A request whose input has failed never reaches the device, nor its memory.
  if (kills || (fault && fault != Fault::slow_plan && box.resolve(generation.number()))) {
    return cause(*fault, box, stream, generation, resources.stream());
  }
  Result<Progress> progress = box.launch(resources);
  resources.drop_workspace();  // Or the memory in use would depend on how long the actor is awake.
  if (progress && (*progress == Progress::launched || *progress == Progress::skipped)) {
    audit_.note(record, box);
  }
  return progress;
}

void ControllerState::settling(Position request, const Result<void>& outcome) {
  const std::scoped_lock lock(mutex_);
  if (PendingRequest* item = pending_.find(request)) {
    item->box = nullptr;
    item->record.outcome = outcome;
    item->ran = item->ran == 0 ? ++last_ran_ : item->ran;
    if (item->record.number != 0) {
      log_.emplace(item->ran, item->record);
    }
  }
}

void ControllerState::settled(Position request) {
  Lock lock(mutex_);
  const PendingRequest* item = pending_.find(request);
  if (item == nullptr) {
    return;
  }
  if (item->receipt) {
    *item->receipt = item->record;
  }
  pending_.remove(request);
  start_held(StreamRecord::of(*request.stream));
  std::vector<PendingRequest*> faulty = pending_.fronts();
  std::erase_if(faulty, [](const PendingRequest* front) { return !front->fault; });
  wake(lock, faulty);
}

}  // namespace cuactor::detail
