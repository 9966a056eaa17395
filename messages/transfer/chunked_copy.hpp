#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>

#include <cuactor/messages/transfer/copy_job.hpp>
#include <cuactor/messages/transfer/staging.hpp>

namespace cuactor::detail {

/// A staged copy that is large, or may wait for a disk. Threads fill or empty some pinned chunks
/// while the device transfers others, and the stream's actor only passes the chunks between them.
class ChunkedCopy {
 public:
  static constexpr std::size_t chunk_bytes = std::size_t{1} << 20U;

  explicit ChunkedCopy(const HostCopy& copy);

  /// An upload is launched when its last chunk is enqueued, and a download when that is emptied.
  Result<Progress> advance(Launcher& launcher);

 private:
  enum class Holder : std::uint8_t { nobody, thread, device };

  struct Chunk {
    Chunk(const HostCopy& copy, Memory memory, std::unique_ptr<DeviceEvent> event);
    /// The job's one step.
    Result<void> stage(const HostCopy& copy) const;

    Memory pinned;
    std::unique_ptr<DeviceEvent> transferred;
    Holder holder = Holder::nobody;
    std::size_t offset = 0;
    std::size_t bytes = 0;
    Result<void> outcome;
    /// Last, so that it ends first.
    CopyJob job;
  };

  /// Each of these says whether it got anywhere.
  Result<bool> add_chunk(Launcher& launcher);
  Result<bool> pass_on(Chunk& chunk, DeviceStream& stream);

  Result<void> hand_to(Holder holder, Chunk& chunk, DeviceStream& stream);
  bool extend_host();
  [[nodiscard]] bool is_upload() const { return copy_.direction == Direction::to_device; }

  HostCopy copy_;
  std::size_t assigned_ = 0;
  /// The bytes that the threads are through with.
  std::size_t staged_ = 0;
  bool is_short_of_memory_ = false;
  std::list<Chunk> chunks_;
  /// How much of the host memory exists. A download's new vector grows ahead of the chunks.
  std::atomic<std::size_t> host_bytes_;
  CopyJob extension_;
};

}  // namespace cuactor::detail
