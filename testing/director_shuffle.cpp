#include <algorithm>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/messages/queue/budget.hpp>
#include <cuactor/messages/tensor/storage.hpp>
#include <cuactor/testing/director.hpp>

namespace cuactor::detail {
namespace {

bool is_short_of_memory(const Item* item) {
  if (item->box->purpose() != Purpose::allocation) {
    return false;
  }
  const std::size_t bytes = item->box->arguments().tensors[0].bytes();
  const Context& context = *item->generation->context();
  const std::shared_ptr<Budget>& budget = item->box->operands()[0].storage->budget();
  const auto share = budget ? budget->in(item->generation->number()) : nullptr;
  return bytes > context.memory_limit() - context.live_bytes() ||
         (share && bytes > share->limit - share->live_bytes);
}

}  // namespace

Item* Director::choose() {
  std::vector<Item*> choices = agenda_.fronts();
  std::erase_if(choices, [this](const Item* item) {
    return item->is_ending() || item->is_kept_back() || !agenda_.is_next(*item);
  });
  // A stream waits for the memory that others are about to release.
  if (!std::ranges::all_of(choices, is_short_of_memory)) {
    std::erase_if(choices, is_short_of_memory);
  }
  const auto stepped = std::ranges::find_if(choices, [](Item* item) { return !!item->receipt; });
  if (stepped != choices.end()) {
    return *stepped;
  }
  if (choices.size() <= 1) {
    return choices.empty() ? nullptr : choices.front();
  }
  // Unlike a distribution, this is the same with every standard library.
  return choices[random_() % choices.size()];
}

bool Director::run_one() {
  Lock lock(mutex_);
  Item* item = choose();
  if (item == nullptr) {
    return false;
  }
  const Position position = item->position;
  item->has_turn = true;
  wake(lock, {item});
  lock.lock();
  // If it has failed its device, all of that device's requests fail within this turn.
  changed_.wait(lock, [&] {
    return agenda_.find(position) == nullptr &&
           std::ranges::none_of(agenda_.fronts(), &Item::is_ending);
  });
  return true;
}

bool Director::is_closed() {
  const std::scoped_lock lock(mutex_);
  return is_closing_ && std::ranges::none_of(devices_, [](const auto& device) {
           return device->supervision().phase() == Phase::open;
         });
}

}  // namespace cuactor::detail
