#include <utility>

#include <cuactor/base/async/when_all.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/request/recording.hpp>
#include <cuactor/messages/request/request_kind.hpp>
#include <cuactor/messages/tensor/storage.hpp>
#include <cuactor/messages/transfer/kept_tensors.hpp>
#include <cuactor/messages/transfer/transfer.hpp>

namespace cuactor::detail {

// A restart moves the generation on before it looks at the entries. So under the lock, a buffer is
// either stale or in time.
Result<void> KeptTensors::add(SubmitQueue& home, const TensorRef& tensor) {
  fail_bypassed_recording(home, "Device::keep", "the tensor", tensor.storage.get());
  CUACTOR_TRY(check_usable("the tensor", tensor));
  const std::scoped_lock lock(mutex_);
  CUACTOR_TRY(check_storage("the tensor", *tensor.storage, home));
  if (tensor.storage->is_borrowed()) {
    return invalid("the tensor is borrowed, so borrow its memory again after a restart instead");
  }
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

std::vector<TensorRef> KeptTensors::alive() const {
  std::vector<TensorRef> tensors;
  const std::scoped_lock lock(mutex_);
  for (const Entry& entry : entries_) {
    // Without a generation, its own allocation is being held, or was refused.
    if (auto storage = entry.storage.lock(); storage && storage->generation() != 0) {
      const Layout whole = Layout::packed({storage->size()});
      tensors.push_back({std::move(storage), whole, entry.dtype});
    }
  }
  return tensors;
}

void KeptTensors::release() const {
  for (const TensorRef& tensor : alive()) {
    tensor.storage->forget_memory();
  }
}

Future<void> KeptTensors::restore(SubmitQueue& stream, const Error& cause) const {
  const Error lost = caused_by(ErrorCode::stale_handle, "its contents were lost in a restart",
                               std::make_shared<const Error>(cause));
  std::vector<Future<void>> uploads;
  for (TensorRef& whole : alive()) {
    send_new_allocation(stream, whole);
    if (whole.storage->contents()) {
      uploads.push_back(upload_contents(stream, std::move(whole)));
    } else {
      send_mark(stream, "a kept tensor", std::move(whole), lost);
    }
  }
  return when_all(std::move(uploads));
}

}  // namespace cuactor::detail
