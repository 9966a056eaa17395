#include <cuactor/actors/handles/stream.hpp>
#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/base/async/current_streams.hpp>
#include <cuactor/messages/queue/budget.hpp>

namespace cuactor {

Future<void> Stream::synchronize() const {
  return detail::synchronize(queue());
}

std::size_t Stream::id() const {
  return detail::StreamRecord::of(queue()).id();
}

Priority Stream::priority() const {
  return detail::StreamRecord::of(queue()).priority();
}

QueueLoad Stream::load() const {
  detail::StreamRecord& record = detail::StreamRecord::of(queue());
  return record.device().is_inherited() ? QueueLoad{} : record.load();
}

const std::string& Client::name() const {
  return budget_->owner();
}

std::size_t Client::live_bytes() const {
  const detail::DeviceRecord& device = detail::StreamRecord::of(queue()).device();
  return device.is_inherited() ? 0 : budget_->in(device.generation())->live_bytes();
}

StreamGuard::StreamGuard(const Stream& stream)
    : stream_(stream),
      previous_(detail::exchange_current_stream(stream.queue().home(), stream.own_queue())) {}

StreamGuard::~StreamGuard() {  // NOLINT(bugprone-exception-escape): only when out of host memory
  detail::exchange_current_stream(stream_.queue().home(), std::move(previous_));
}

}  // namespace cuactor
