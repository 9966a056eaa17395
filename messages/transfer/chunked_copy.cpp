#include <algorithm>
#include <cstring>
#include <utility>

#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/tensor/contents.hpp>
#include <cuactor/messages/transfer/chunked_copy.hpp>
#include <cuactor/messages/transfer/transfer.hpp>

namespace cuactor::detail {

ChunkedCopy::Chunk::Chunk(const HostCopy& copy, Memory memory, std::unique_ptr<DeviceEvent> event)
    : pinned(std::move(memory)),
      transferred(std::move(event)),
      job(
          [this, &copy] {
            outcome = guarded([&] { return stage(copy); });
            return false;
          },
          copy.side->contents() == nullptr ? ThreadPool::for_copies() : ThreadPool::for_files()) {}

Result<void> ChunkedCopy::Chunk::stage(const HostCopy& copy) const {
  if (const Contents* contents = copy.side->contents()) {
    return contents->read(offset, {static_cast<std::byte*>(pinned.get()), bytes});
  }
  if (copy.direction == Direction::to_device) {
    std::memcpy(pinned.get(), copy.host + offset, bytes);
  } else {
    std::memcpy(copy.host + offset, pinned.get(), bytes);
  }
  return {};
}

ChunkedCopy::ChunkedCopy(const HostCopy& copy)
    : copy_(copy),
      host_bytes_(copy.side->size() == 0 ? 0 : copy.bytes),
      extension_([this] { return extend_host(); }) {
  if (host_bytes_ == 0) {
    extension_.start();
  }
}

bool ChunkedCopy::extend_host() {
  const std::size_t bytes = std::min(host_bytes_ + chunk_bytes, copy_.bytes);
  copy_.side->extend(bytes);
  host_bytes_ = bytes;
  return bytes < copy_.bytes;
}

Result<Progress> ChunkedCopy::advance(Launcher& launcher) {
  bool advanced = false;
  for (Chunk& chunk : chunks_) {
    const Result<bool> passed = pass_on(chunk, launcher.stream());
    CUACTOR_TRY(passed);
    advanced = advanced || *passed;
  }
  if (staged_ == copy_.bytes && !extension_.is_busy()) {
    return Progress::launched;
  }
  if (!advanced && assigned_ < copy_.bytes && !is_short_of_memory_) {
    const Result<bool> added = add_chunk(launcher);
    CUACTOR_TRY(added);
    advanced = *added;
  }
  return advanced ? Progress::advanced : Progress::polling;
}

Result<bool> ChunkedCopy::add_chunk(Launcher& launcher) {
  Result<Memory> pinned = launcher.staging(std::min(copy_.bytes, chunk_bytes));
  if (chunks_.empty()) {  // With one chunk, the copy can go on however short memory is.
    CUACTOR_TRY(pinned);
  }
  is_short_of_memory_ = !pinned;
  if (!pinned || *pinned == nullptr) {
    return false;
  }
  Result<std::unique_ptr<DeviceEvent>> event = launcher.context().make_event();
  CUACTOR_TRY(event);
  chunks_.emplace_back(copy_, std::move(*pinned), std::move(*event));
  return true;
}

// An upload's chunk goes to a thread and then to the device, and a download's the other way round.
Result<bool> ChunkedCopy::pass_on(Chunk& chunk, DeviceStream& stream) {
  const Holder first = is_upload() ? Holder::thread : Holder::device;
  const Holder second = is_upload() ? Holder::device : Holder::thread;
  const Holder holder = chunk.holder;
  if (holder == Holder::thread) {
    if (chunk.job.is_busy()) {
      return false;
    }
    CUACTOR_TRY(chunk.outcome);
    staged_ += chunk.bytes;
  } else if (holder == Holder::device) {
    Result<bool> transferred = chunk.transferred->query();
    CUACTOR_TRY(transferred);
    if (!*transferred || host_bytes_ < chunk.offset + chunk.bytes) {
      return false;
    }
  }
  if (holder == first) {
    CUACTOR_TRY(hand_to(second, chunk, stream));
    return true;
  }
  if (assigned_ == copy_.bytes) {
    chunk.holder = Holder::nobody;
    return holder != Holder::nobody;
  }
  chunk.offset = assigned_;
  chunk.bytes = std::min(copy_.bytes - assigned_, chunk_bytes);
  assigned_ += chunk.bytes;
  CUACTOR_TRY(hand_to(first, chunk, stream));
  return true;
}

Result<void> ChunkedCopy::hand_to(Holder holder, Chunk& chunk, DeviceStream& stream) {
  chunk.holder = holder;
  if (holder == Holder::thread) {
    chunk.job.start();
    return {};
  }
  void* device = copy_.device + chunk.offset;
  void* pinned = chunk.pinned.get();
  CUACTOR_TRY(
      stream.copy(is_upload() ? device : pinned, is_upload() ? pinned : device, chunk.bytes));
  return stream.record(*chunk.transferred);
}

}  // namespace cuactor::detail
