#pragma once

// The baseline: hand-written CUDA. A failed call throws.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace cuactor::bench {

/// What a tiny kernel works on: one block, with a thread for each float.
inline constexpr int tiny = 256;

/// The text of the kernels that `RawStream` launches, for `Device::compile`.
const char* raw_kernel_source();

std::shared_ptr<float> raw_device_floats(std::size_t count);
std::shared_ptr<float> raw_pinned_floats(std::size_t count);

/// A CUDA graph that is a copy of one that cuactor captures.
class RawGraph {
 public:
  /// Copies what this `cudaStream_t` has captured so far.
  void copy_capture(void* stream);
  /// Call it once, after the capture has ended.
  void instantiate();

 private:
  friend class RawStream;
  std::shared_ptr<void> graph_;
  std::shared_ptr<void> executable_;
};

class RawStream {
 public:
  RawStream();

  void fill(float* to, float value) const;
  void add(const float* a, const float* b, float* y) const;
  void multiply(const float* a, const float* b, float* y) const;
  void copy(void* to, const void* from, std::size_t bytes) const;
  void launch(const RawGraph& graph) const;
  void synchronize() const;
  [[nodiscard]] std::vector<float> read(const float* from, std::size_t count) const;

 private:
  std::shared_ptr<void> stream_;
};

/// As the libraries count them, such as 13000 and 91400.
struct Versions {
  int cuda = 0;
  std::size_t cudnn = 0;
};

/// Those that this process has loaded.
Versions loaded_versions();

}  // namespace cuactor::bench
