#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include <cuactor/messages/request/box.hpp>

namespace cuactor::detail {

class ChunkedCopy;
class HostSide;

enum class Direction : std::uint8_t { to_device, to_host };

/// What is copied between host and device memory.
struct HostCopy {
  Direction direction;
  /// It must outlive the copy.
  HostSide* side;
  std::byte* host;
  std::byte* device;
  std::size_t bytes;
};

/// Copies between pageable and device memory through pinned memory. CUDA would do that itself, but
/// would block the stream's actor until the work before the copy had finished.
class StagedCopy {
 public:
  explicit StagedCopy(const HostCopy& copy);
  /// Afterwards no thread touches the host memory.
  ~StagedCopy();

  /// Does what it can without waiting.
  Result<Progress> advance(Launcher& launcher);
  /// Once the device has finished what was enqueued.
  void complete();

 private:
  HostCopy copy_;
  /// For a copy of one chunk, which the actor stages itself.
  Memory pinned_;
  std::unique_ptr<ChunkedCopy> chunked_;
};

}  // namespace cuactor::detail
