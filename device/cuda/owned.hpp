#pragma once

#include <memory>
#include <type_traits>

#include <cuactor/base/process.hpp>

namespace cuactor::detail {

/// Once the process is exiting, CUDA's own state may be gone, so its objects are left alone.
template <auto destroy>
struct Destroy {
  template <class Handle>
  void operator()(Handle handle) const noexcept {
    if (!process_is_exiting()) {
      static_cast<void>(destroy(handle));
    }
  }
};

/// The owner of a CUDA, cuDNN or cuBLASLt object: `Owned<cudaEvent_t, cudaEventDestroy>`.
template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<destroy>>;

}  // namespace cuactor::detail
