#pragma once

#include <cstddef>
#include <memory>

#include <cuactor/base/result.hpp>

namespace cuactor::detail {

class DeviceStream;

/// A block of memory that goes back to its allocator, on any thread, when its last owner is
/// dropped. It keeps that allocator alive. Owners hold it until the device is done with it.
using Memory = std::shared_ptr<void>;

/// Where a backend's device memory comes from. It knows no limit. Thread-safe.
class MemoryResource {
 public:
  virtual ~MemoryResource() = default;

  /// Aligned to 256 bytes, for work that is ordered after this point of `stream`. Null when the
  /// device has no room, even after the pool gave back what it could.
  virtual Result<void*> take(std::size_t bytes, DeviceStream& stream) = 0;
  virtual void give_back(void* address, std::size_t bytes) noexcept = 0;
  /// Gives what it has cached back to the system. May wait for running work.
  virtual void trim() = 0;
  /// What the device could still give.
  virtual std::size_t free_bytes() = 0;
  /// What it holds beyond the blocks that were taken from it.
  [[nodiscard]] virtual std::size_t cached_bytes() const = 0;
};

}  // namespace cuactor::detail
