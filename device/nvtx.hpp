#pragma once

#include <string_view>

namespace cuactor::detail {

/// Whether a profiler takes this process's NVTX ranges. Never in a build without CUDA.
bool has_profiler();

/// A range on this thread, in the NVTX domain "cuactor". Only if `has_profiler`.
class NvtxRange {
 public:
  explicit NvtxRange(std::string_view name) { push(name); }
  ~NvtxRange() { pop(); }
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;

 private:
  static void push(std::string_view name);
  static void pop();
};

}  // namespace cuactor::detail
