#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include <cuactor/device/cuda/cuda_stream.hpp>
#include <cuactor/kernels/core/routes.hpp>

namespace cuactor::detail {

using Trial = std::function<Result<void>(CudaStream& stream, std::vector<TensorView>& tensors,
                                         void* workspace)>;

/// The microseconds that the work of `trial` takes, on tensors like these that hold zeros. Gives
/// `out_of_memory` if there is no room to spare for them.
Result<float> time_on_scratch(Context& context, std::vector<TensorView> tensors,
                              std::size_t workspace_bytes, const Trial& trial);

/// All that a timing depends on in these tensors, for `Timings::choose`.
std::string describe_for_timing(const std::vector<TensorView>& tensors);

/// The plan of the route that runs these arguments fastest. Gives `unsupported` if none was timed.
Result<std::unique_ptr<Plan>> fastest_route(Context& context, const Kernel& kernel,
                                            const Arguments& arguments,
                                            const std::vector<Route>& routes);

}  // namespace cuactor::detail
