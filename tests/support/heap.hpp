#pragma once

#include <cstddef>

#include <malloc.h>

#include <cuactor/device/sanitizers.hpp>

#include "support/catch.hpp"

#if CUACTOR_ASAN || CUACTOR_TSAN
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" std::size_t __sanitizer_get_current_allocated_bytes();
#endif

namespace cuactor::test {

/// What the process holds on the heap. Call it on the test's own thread.
inline std::size_t heap_bytes() {
#if CUACTOR_ASAN || CUACTOR_TSAN
  const std::size_t bytes = __sanitizer_get_current_allocated_bytes();
#else
  const auto heap = mallinfo2();
  const std::size_t bytes = heap.uordblks + heap.hblkhd;
#endif
  if (bytes == 0) {
    FAIL("the heap cannot be measured: another allocator serves this process");
  }
  return bytes;
}

}  // namespace cuactor::test
