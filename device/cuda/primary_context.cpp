#include <cuactor/base/status.hpp>
#include <cuactor/device/cuda/driver.hpp>
#include <cuactor/device/cuda/primary_context.hpp>

namespace cuactor::detail {

Result<PrimaryContext> PrimaryContext::current() {
  PrimaryContext primary;
  decltype(&cuCtxGetCurrent) get_current = nullptr;
  CUACTOR_TRY(look_up("cuCtxGetCurrent", get_current));
  CUACTOR_TRY(look_up("cuCtxPushCurrent", primary.push_));
  CUACTOR_TRY(look_up("cuCtxPopCurrent", primary.pop_));
  if (get_current(&primary.context_) != CUDA_SUCCESS || primary.context_ == nullptr) {
    return Error{ErrorCode::device_error, "cudaSetDevice left no context current"};
  }
  return primary;
}

PrimaryContext::Scope::Scope(const PrimaryContext& primary) {
  if (primary.push_(primary.context_) == CUDA_SUCCESS) {
    pop_ = primary.pop_;
    cudaThreadExchangeStreamCaptureMode(&capture_mode_);
  }
}

PrimaryContext::Scope::~Scope() {
  if (pop_ != nullptr) {
    cudaThreadExchangeStreamCaptureMode(&capture_mode_);
    CUcontext popped = nullptr;
    pop_(&popped);
  }
}

}  // namespace cuactor::detail
