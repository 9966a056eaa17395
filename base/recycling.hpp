#pragma once

#include <cstddef>
#include <memory>

namespace cuactor::detail {

// What a request allocates is made on its sender's thread and dropped on its stream's. The heap is
// slow at that, so these are passed back in batches instead.

/// Any size. The block is aligned as by `operator new`.
void* take_block(std::size_t bytes);
void recycle_block(void* block, std::size_t bytes) noexcept;

template <class T>
struct Recycling {
  using value_type = T;  // NOLINT(readability-identifier-naming)

  Recycling() = default;
  template <class U>
  Recycling(const Recycling<U>& /*other*/) noexcept {}
  bool operator==(const Recycling&) const = default;

  static T* allocate(std::size_t count) {
    if constexpr (alignof(T) > alignof(std::max_align_t)) {
      return std::allocator<T>().allocate(count);
    } else {
      return static_cast<T*>(take_block(count * sizeof(T)));
    }
  }
  static void deallocate(T* block, std::size_t count) noexcept {
    if constexpr (alignof(T) > alignof(std::max_align_t)) {
      std::allocator<T>().deallocate(block, count);
    } else {
      recycle_block(static_cast<void*>(block), count * sizeof(T));
    }
  }
};

}  // namespace cuactor::detail
