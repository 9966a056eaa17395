#pragma once

#include <cstddef>
#include <string>

#include <cuactor/base/async/future.hpp>

namespace cuactor {

/// How a stream runs a request. The texts are for people, and may change between versions.
struct PlanInfo {
  /// Such as "cuDNN, fused; eng0_k2=14".
  std::string route{};
  /// The routes and engines that came before it, and why each was not taken.
  std::string passed_over{};
  /// The device memory that the request needs beside its tensors.
  std::size_t workspace_bytes = 0;
};

namespace detail {

class SubmitQueue;

/// Prepares the request that `submit` hands to the queue that it is given.
Future<PlanInfo> prepare(SubmitQueue& queue, void* request,
                         Future<void> (*submit)(SubmitQueue&, void*));

}  // namespace detail
}  // namespace cuactor
