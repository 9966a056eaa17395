#pragma once

// The two requests by which work passes between a stream and the application's other CUDA code.

#include <functional>
#include <memory>

#include <cuactor/device/cuda_interop.hpp>
#include <cuactor/messages/request/box.hpp>

namespace cuactor::detail {

/// Refuses a stream that cannot meet other CUDA code, and fails its recording if it has one.
Result<std::shared_ptr<CudaInterop>> interop_of(SubmitQueue& queue, const char* name);

/// A region without elements. Writing it follows all earlier requests on the buffer, comes before
/// all later ones, and changes no failure mark.
inline TensorRef nothing_of(const TensorRef& tensor) {
  return {.storage = tensor.storage, .dtype = tensor.dtype};
}

/// Makes its stream wait for `fence`, and counts as the write of `region`. Both may be unset.
std::unique_ptr<VoidBox> make_takeover(const SubmitQueue& queue, const char* name, TensorRef region,
                                       std::unique_ptr<Fence> fence);

/// Gets the request, whose first operand is its tensor, and the stream's CUDA handle.
using AtLaunch = std::function<Result<void>(const Box&, CUstream_st*)>;

/// Calls `at_launch` after all earlier requests of the stream and of `tensor`, which may be unset,
/// unless that holds a failure. Settles when the device has finished them.
Future<void> send_handover(SubmitQueue& queue, const char* name, TensorRef tensor,
                           AtLaunch at_launch);
/// The same, but it returns as soon as `interop` can do the waiting on the device.
Result<void> hand_over(SubmitQueue& queue, const char* name, TensorRef tensor, AtLaunch at_launch,
                       const CudaInterop& interop);
/// The same, and it makes `consumer` do that waiting.
Result<void> hand_over_to(CUstream_st* consumer, SubmitQueue& queue, const char* name,
                          TensorRef tensor, const AtLaunch& at_launch, CudaInterop& interop);

}  // namespace cuactor::detail
