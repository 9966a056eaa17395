#include <mutex>
#include <stdexcept>
#include <string>

#include <cufft.h>

#include "fft/fft.hpp"

namespace fft {
namespace {

void require(cufftResult status) {
  if (status != CUFFT_SUCCESS) {
    throw std::runtime_error("cuFFT failed with status " + std::to_string(status));
  }
}

struct Handle {
  Handle() { require(cufftCreate(&value)); }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { cufftDestroy(value); }

  cufftHandle value = 0;
  /// Each stream has its own thread, and they share the handle.
  std::mutex mutex;
};

}  // namespace

std::shared_ptr<const Plan> make_cufft_plan(int length) {
  const auto handle = std::make_shared<Handle>();
  auto plan = std::make_shared<Plan>(Plan{.length = length});
  require(cufftSetAutoAllocation(handle->value, 0));
  require(cufftMakePlan1d(handle->value, length, CUFFT_C2C, 1, &plan->scratch_bytes));
  plan->enqueue = [handle](cuactor::CudaLaunch& launch, const float* x, float* y) {
    const std::scoped_lock lock(handle->mutex);
    require(cufftSetStream(handle->value, launch.stream()));
    if (launch.scratch() != nullptr) {
      require(cufftSetWorkArea(handle->value, launch.scratch()));
    }
    // A complex transform that is not in place leaves its input alone.
    require(cufftExecC2C(handle->value, reinterpret_cast<cufftComplex*>(const_cast<float*>(x)),
                         reinterpret_cast<cufftComplex*>(y), CUFFT_FORWARD));
  };
  return plan;
}

}  // namespace fft
