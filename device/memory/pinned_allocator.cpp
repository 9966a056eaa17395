#include <cuactor/base/status.hpp>
#include <cuactor/device/memory/pinned_allocator.hpp>

namespace cuactor::detail {

Result<Memory> PinnedAllocator::allocate(std::size_t bytes) {
  bool asked_system = false;  // The pool asks only for what its limit allows.
  void* address = pool_.take(bytes, [this, &asked_system](std::size_t size) {
    asked_system = true;
    return take_from_system_(size);
  });
  if (address == nullptr && asked_system) {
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
  return own(address, bytes);
}

Memory PinnedAllocator::take_cached(std::size_t bytes) {
  void* address = pool_.take_cached(bytes);
  return address == nullptr ? nullptr : own(address, bytes);
}

Memory PinnedAllocator::own(void* address, std::size_t bytes) {
  return Memory(address, [self = shared_from_this(), bytes](void* block) {
    if (!self->fork_guard_.is_inherited()) {
      self->pool_.give_back(block, bytes);
    }
  });
}

}  // namespace cuactor::detail
