#pragma once

// Our own depthwise convolution for channels last. It has no sum over channels for tensor cores to
// speed up, so what counts is to read x and write y once, with the epilogue in the same kernel.

#include <cstdint>
#include <vector>

#include <cuactor/kernels/convolution/convolution.hpp>
#include <cuactor/kernels/core/routes.hpp>

namespace cuactor::detail {

/// The neighbouring channels that a thread takes.
inline constexpr int depthwise_channels = 4;
/// The largest window whose weights fit a block's shared memory.
inline constexpr std::int64_t depthwise_most_taps = 180;

/// The route, if it suits the convolution.
std::vector<Route> depthwise_routes(const Context& context, const Arguments& arguments);

/// `conv` has two spatial axes and a `CheapActivation`.
Result<void> convolve_depthwise(DeviceStream& stream, const Convolution& conv, int multiprocessors);

}  // namespace cuactor::detail
