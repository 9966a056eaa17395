#include <utility>

#include <cuactor/device/status.hpp>
#include <cuactor/messages/box.hpp>
#include <cuactor/messages/kept_tensors.hpp>
#include <cuactor/messages/request_kind.hpp>
#include <cuactor/messages/storage.hpp>
#include <cuactor/messages/transfer.hpp>

namespace cuactor::detail {

// A restart moves the generation on before it looks at the entries. So under the lock, a buffer is
// either stale or in time.
Result<void> KeptTensors::add(Intake& home, const TensorRef& tensor) {
  CUACTOR_TRY(check_usable("the tensor", tensor));
  const std::scoped_lock lock(mutex_);
  CUACTOR_TRY(check_storage("the tensor", *tensor.storage, home));
  if (tensor.storage->keep()) {
    if (entries_.size() == entries_.capacity()) {
      std::erase_if(entries_, [](const Entry& entry) { return entry.storage.expired(); });
      entries_.reserve(2 * entries_.size());
    }
    entries_.push_back({tensor.storage, tensor.dtype});
  }
  return {};
}

bool KeptTensors::empty() const {
  const std::scoped_lock lock(mutex_);
  return entries_.empty();
}

void KeptTensors::restore(Intake& stream, const Error& cause) {
  std::unique_lock lock(mutex_);
  const std::vector<Entry> entries = entries_;
  lock.unlock();
  const Error lost = caused_by(ErrorCode::stale_handle, "its contents were lost in a restart",
                               std::make_shared<const Error>(cause));
  for (const Entry& entry : entries) {
    const std::shared_ptr<Storage> storage = entry.storage.lock();
    // Without a generation, its own allocation is being held, or was refused.
    if (!storage || storage->generation() == 0) {
      continue;
    }
    TensorRef whole{storage, Layout::packed({storage->size()}), entry.dtype};
    send_new_allocation(stream, whole);
    if (storage->contents()) {
      upload_contents(stream, std::move(whole));
    } else {
      send_mark(stream, "a kept tensor", std::move(whole), lost);
    }
  }
}

}  // namespace cuactor::detail
