#pragma once

#include <cstddef>
#include <memory>

#include <cuactor/device/context.hpp>

struct CUevent_st;
struct CUstream_st;

namespace cuactor::detail {

/// A point in a CUDA stream that, unlike an event of the application's, never moves or goes away.
/// Any thread may use and drop it.
class Fence {
 public:
  virtual ~Fence() = default;
  [[nodiscard]] virtual Result<bool> is_passed() const = 0;
  /// Makes the stream's later work wait for the point.
  virtual Result<void> hold_back(CUstream_st* stream) const = 0;
};

/// The memory, streams and events that the application's own code has on a device. Any thread may
/// call it, and keeps its current CUDA device. As it stands this is the mock's: there, such code
/// runs on the host and has finished when it calls, so handles are never looked at.
class CudaInterop {
 public:
  /// For a context of this process.
  static std::shared_ptr<CudaInterop> of(const std::shared_ptr<Context>& context);
  virtual ~CudaInterop() = default;

  /// If not, every fence is null, and the application's code must wait on the host instead.
  [[nodiscard]] virtual bool has_streams() const { return false; }
  /// Refuses what is not memory of this device. `bytes` is not zero.
  virtual Result<void> check_memory(const void* /*start*/, std::size_t /*bytes*/) { return {}; }
  /// The end of the stream's work so far. `invalid_argument` means that it is being captured.
  virtual Result<std::unique_ptr<Fence>> fence_after(CUstream_st* /*stream*/) { return nullptr; }
  /// The event's latest recording, or null if that has been passed. The fence also lies after the
  /// earlier ones of the same `waiter`.
  virtual Result<std::unique_ptr<Fence>> fence_at(CUevent_st* /*event*/, std::size_t /*waiter*/) {
    return nullptr;
  }
  virtual Result<void> record(CUevent_st* /*event*/, CUstream_st* /*stream*/) { return {}; }
};

/// Only in a build with CUDA.
std::shared_ptr<CudaInterop> make_gpu_interop(std::shared_ptr<Context> context);

}  // namespace cuactor::detail
