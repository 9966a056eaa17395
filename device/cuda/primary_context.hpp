#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cuactor/base/result.hpp>

namespace cuactor::detail {

/// A device's primary context.
class PrimaryContext {
 public:
  /// Makes the context current for a scope, and leaves the thread as it found it. `cudaSetDevice`
  /// cannot do that on an application's thread: going back to device 0 would initialise that GPU.
  class [[nodiscard]] Scope {
   public:
    explicit Scope(const PrimaryContext& primary);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

    /// False where CUDA refuses calls, as in a host function.
    [[nodiscard]] bool is_entered() const { return pop_ != nullptr; }

   private:
    decltype(&cuCtxPopCurrent) pop_ = nullptr;
    /// Swapped with the thread's, so that our calls leave the application's graph captures alone.
    cudaStreamCaptureMode capture_mode_ = cudaStreamCaptureModeRelaxed;
  };

  /// The context that `cudaSetDevice` has made current on this thread.
  static Result<PrimaryContext> current();

 private:
  CUcontext context_ = nullptr;
  decltype(&cuCtxPushCurrent) push_ = nullptr;
  decltype(&cuCtxPopCurrent) pop_ = nullptr;
};

}  // namespace cuactor::detail
