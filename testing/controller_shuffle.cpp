#include <algorithm>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/messages/queue/budget.hpp>
#include <cuactor/messages/tensor/storage.hpp>
#include <cuactor/testing/controller_state.hpp>

namespace cuactor::detail {
namespace {

bool is_short_of_memory(const PendingRequest* item) {
  if (item->box->purpose() != Purpose::allocation) {
    return false;
  }
  const std::size_t bytes = item->box->arguments().tensors[0].bytes();
  const Context& context = *item->generation->context();
  const std::shared_ptr<Budget>& budget = item->box->operands()[0].storage->budget();
  const auto share = budget ? budget->in(item->generation->number()) : nullptr;
  return bytes > context.memory().quota().available_bytes() ||
         (share && bytes > share->available_bytes());
}

}  // namespace

PendingRequest* ControllerState::choose() {
  std::vector<PendingRequest*> choices = pending_.fronts();
  std::erase_if(choices, [this](const PendingRequest* item) {
    return item->is_ending() || item->is_kept_back() || !pending_.is_next(*item);
  });
  // A stream waits for the memory that others are about to release.
  if (!std::ranges::all_of(choices, is_short_of_memory)) {
    std::erase_if(choices, is_short_of_memory);
  }
  const auto stepped =
      std::ranges::find_if(choices, [](PendingRequest* item) { return !!item->receipt; });
  if (stepped != choices.end()) {
    return *stepped;
  }
  if (choices.size() <= 1) {
    return choices.empty() ? nullptr : choices.front();
  }
  // Unlike a distribution, this is the same with every standard library.
  return choices[random_() % choices.size()];
}

bool ControllerState::run_one() {
  Lock lock(mutex_);
  PendingRequest* item = choose();
  if (item == nullptr) {
    return false;
  }
  const Position position = item->position;
  item->has_turn = true;
  wake(lock, {item});
  lock.lock();
  // If it has failed its device, all of that device's requests fail within this turn.
  changed_.wait(lock, [&] {
    return pending_.find(position) == nullptr &&
           std::ranges::none_of(pending_.fronts(), &PendingRequest::is_ending);
  });
  return true;
}

bool ControllerState::is_closed() {
  const std::scoped_lock lock(mutex_);
  return is_closing_ && std::ranges::none_of(devices_, [](const auto& device) {
           return device->supervision().phase() == Phase::open;
         });
}

}  // namespace cuactor::detail
