#include <algorithm>
#include <chrono>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/actors/state/stream_table.hpp>
#include <cuactor/messages/queue/budget.hpp>

namespace cuactor::detail {

StreamTable::StreamTable(DeviceRecord& device)
    : device_(&device), pool_size_(device.options().streams) {
  while (records_.size() < pool_size_) {
    records_.push_back(std::make_unique<StreamRecord>(device, records_.size()));
  }
  default_stream_ = records_.front().get();
}

StreamRecord& StreamTable::next_pooled() {
  if (device_->is_inherited()) {
    return *default_stream_;
  }
  const std::scoped_lock lock(mutex_);
  last_pooled_ = (last_pooled_ + 1) % pool_size_;
  return *records_[last_pooled_];
}

std::shared_ptr<SubmitQueue> StreamTable::lease(Priority priority, const QueueLimits& limits,
                                                const std::shared_ptr<Budget>& budget) {
  if (device_->is_inherited()) {
    return default_stream_->share();
  }
  std::unique_lock lock(mutex_);
  if (budget && !client_names_.insert(budget->owner()).second) {
    return nullptr;
  }
  const auto end = unleased_.upper_bound({priority, SIZE_MAX});
  const auto idle = std::find_if(unleased_.lower_bound({priority, 0}), end, [&](const auto& entry) {
    return records_[entry.first.second]->load().requests == 0;
  });
  const std::size_t id = idle == end ? records_.size() : idle->first.second;
  if (idle == end) {
    records_.push_back(std::make_unique<StreamRecord>(*device_, id, priority));
  } else {
    unleased_.erase(idle);
  }
  StreamRecord* record = records_[id].get();
  record->lease_to(limits, budget);
  lock.unlock();
  return {record, [this, device = device_->shared_from_this(), budget](StreamRecord* stream) {
            if (!device->is_inherited()) {
              give_back(*stream, budget.get());
            }
          }};
}

void StreamTable::give_back(const StreamRecord& stream, const Budget* budget) {
  const std::scoped_lock lock(mutex_);
  unleased_[{stream.priority(), stream.id()}] = Clock::now();
  if (budget != nullptr) {
    client_names_.erase(budget->owner());
  }
}

std::vector<StreamRecord*> StreamTable::all() const {
  const std::scoped_lock lock(mutex_);
  std::vector<StreamRecord*> streams;
  streams.reserve(records_.size());
  for (const auto& record : records_) {
    streams.push_back(record.get());
  }
  return streams;
}

bool StreamTable::is_leased(const StreamRecord& stream) const {
  return stream.id() >= pool_size_ && !is_spare(stream);
}

bool StreamTable::is_spare(const StreamRecord& stream) const {
  const std::scoped_lock lock(mutex_);
  return unleased_.contains({stream.priority(), stream.id()});
}

// Those that stay are the ones that `lease` takes first.
void StreamTable::retire_spares() {
  constexpr std::size_t most_spares = 4;
  const Clock::time_point long_ago = Clock::now() - std::chrono::milliseconds(500);
  std::map<Priority, std::size_t> spares;
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, since] : unleased_) {
    if (++spares[key.first] > most_spares && since < long_ago) {
      records_[key.second]->retire();
    }
  }
}

}  // namespace cuactor::detail
