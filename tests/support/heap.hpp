#pragma once

#include <cstddef>

#include <malloc.h>

#include <cuactor/base/sanitizers.hpp>

#if CUACTOR_ASAN || CUACTOR_TSAN
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" std::size_t __sanitizer_get_current_allocated_bytes();
#endif

namespace cuactor::test {

/// What the process holds on the heap. A sanitizer's figure is rough while threads allocate.
inline std::size_t heap_bytes() {
#if CUACTOR_ASAN || CUACTOR_TSAN
  return __sanitizer_get_current_allocated_bytes();
#else
  const auto heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
#endif
}

}  // namespace cuactor::test
