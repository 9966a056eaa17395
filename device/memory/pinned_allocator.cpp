#include <cuactor/base/status.hpp>
#include <cuactor/device/memory/pinned_allocator.hpp>

namespace cuactor::detail {

Result<Memory> PinnedAllocator::allocate(std::size_t bytes) {
  void* address = pool_.take(bytes);
  if (address == nullptr && pool_.has_room_for(bytes)) {
    return failure(ErrorCode::out_of_memory,
                   "{} bytes of pinned memory could not be had from the system, with {} in use; "
                   "check the limit on memory, and on address space (ulimit -v)",
                   bytes, pool_.live_bytes());
  }
  if (address == nullptr) {
    return failure(ErrorCode::out_of_memory,
                   "{} bytes of pinned memory could not be had, with {} in use (pinned_limit = {})",
                   bytes, pool_.live_bytes(), pool_.limit());
  }
  return Memory(address, [self = shared_from_this(), bytes](void* block) {
    if (!self->fork_guard_.is_inherited()) {
      self->pool_.give_back(block, bytes);
    }
  });
}

}  // namespace cuactor::detail
