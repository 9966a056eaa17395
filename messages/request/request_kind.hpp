#pragma once

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor::detail {

/// What all requests of one type share, whatever their dtype.
struct RequestKind {
  const char* name;
  /// Checks shapes and parameters, on the sender's thread. Every tensor is by then set (or optional
  /// and not `present`), in bounds, on this device and of a dtype that its role allows, and overlap
  /// is checked afterwards. The request's name is put before the message. May be null.
  Result<void> (*check)(const Arguments& arguments);
  /// Null for a request that only takes its place in the order.
  const Kernel* kernel;
  /// Whether its run time follows from the size of its tensors, as a copy's does and a
  /// convolution's does not. Small requests of such a kind share one completion event.
  bool linear = false;
  /// Whether it may draw random numbers, and so reads `Arguments::reseeding`.
  bool draws = false;
  /// What the request's dtype may be, where that is a value. See `DTypeRule`.
  DTypeSet accepts = dtypes::floating;
};

/// Submits a request that runs the user's own code. The custom plan keeps the fields' names alive.
/// One that has an identity gives as `parameters` all else that its work depends on.
Future<void> submit_custom_plan(SubmitQueue& queue, std::shared_ptr<CustomPlan> custom_plan,
                                std::span<const Field> fields,
                                std::span<const std::byte> parameters = {});

/// Refuses a tensor that is not set or could not be made, for a request's `output_shape`.
Result<void> check_usable(const char* name, const TensorRef& tensor);

}  // namespace cuactor::detail
