#include <algorithm>
#include <cstring>
#include <iterator>
#include <utility>

#include <cuactor/actors/state/full_queue.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/service/batching/input_queue.hpp>

namespace cuactor::detail {

InputQueue::InputQueue(DeviceRecord& device, const BatcherOptions& options, std::size_t row_bytes)
    : device_(&device),
      row_bytes_(row_bytes),
      rows_(row_bytes, options.max_batch),
      capacity_(options.queue) {}

Result<void> InputQueue::admit(const std::shared_ptr<BatchInput>& input,
                               std::span<const std::byte> values, WhenFull when_full) {
  CUACTOR_TRY(enter(input, when_full));
  input->watch();
  Result<PinnedRow> row = rows_.take(*device_);
  CUACTOR_TRY(row);
  std::memcpy(row->data(), values.data(), row_bytes_);
  input->fill(std::move(*row));
  return {};
}

void InputQueue::close(Phase phase, Error reason) {
  const std::scoped_lock lock(mutex_);
  if (phase > phase_) {
    phase_ = phase;
    reason_ = std::move(reason);
  }
}

Error InputQueue::reason() const {
  const std::scoped_lock lock(mutex_);
  return reason_;
}

Phase InputQueue::take(BatchInputs& inputs) {
  const std::scoped_lock lock(mutex_);
  std::ranges::move(arrivals_, std::back_inserter(inputs));
  arrivals_.clear();
  return phase_;
}

QueueLoad InputQueue::load() {
  const std::scoped_lock lock(mutex_);
  return capacity_.load();
}

Result<void> InputQueue::enter(const std::shared_ptr<BatchInput>& input, WhenFull when_full) {
  std::unique_lock lock(mutex_);
  const auto status = [this] { return phase_ == Phase::open ? Result<void>{} : reason_; };
  if (status() && !capacity_.fits(row_bytes_)) {
    // No input leaves until a restart's hooks have returned.
    if (when_full == WhenFull::refuse || !may_wait_for_room() || device_->recovery().is_in_hook()) {
      ++overloaded_;
      const Error refusal = capacity_.overloaded();
      let_work_advance(lock);
      return refusal;
    }
    const auto may_wait = [&] {
      let_work_advance(lock);
      return phase_ == Phase::open ? input->status() : reason_;
    };
    CUACTOR_TRY(capacity_.await(lock, row_bytes_, may_wait));
  }
  CUACTOR_TRY(status());
  arrivals_.push_back(input);
  capacity_.enter(row_bytes_);
  return {};
}

}  // namespace cuactor::detail
