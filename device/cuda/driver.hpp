#pragma once

#include <cuda.h>

#include <cuactor/base/status.hpp>
#include <cuactor/device/cuda/check.hpp>

namespace cuactor::detail {

/// Finds a driver call, as of this CUDA version. Linking to the driver instead would keep a program
/// from starting on a machine without one.
template <class Function>
Result<void> look_up(const char* name, Function*& function,
                     [[maybe_unused]] unsigned version = 12000) {
  void* address = nullptr;
  // Runtimes before 12.5 lack the first form. The second goes by the loaded runtime's version, and
  // the calls that we look up are the same in all of CUDA 12.
#if CUDART_VERSION >= 13000
  CUACTOR_TRY(
      check(cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableDefault), name));
#else
  CUACTOR_TRY(check(cudaGetDriverEntryPoint(name, &address, cudaEnableDefault), name));
#endif
  if (address == nullptr) {
    return failure(ErrorCode::unsupported, "the CUDA driver has no {}", name);
  }
  function = reinterpret_cast<Function*>(address);
  return {};
}

}  // namespace cuactor::detail
