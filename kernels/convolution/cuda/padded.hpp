#pragma once

// An image has too few channels for tensor cores, so x and w are copied with channels of zeros.

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include <cuactor/kernels/core/routes.hpp>

namespace cuactor::detail {

using BuildConv = std::function<Result<std::unique_ptr<Plan>>(const Arguments& arguments)>;

/// One for each number of channels that may help, if any may. `build` plans for the copies.
std::vector<Route> padded_routes(const Arguments& arguments, const BuildConv& build);

/// Enqueues both copies, of 16-bit elements. Each has 4 or 8 channels, which are last, and no gaps.
Result<void> pad_channels(DeviceStream& stream, const std::array<TensorView, 2>& sources,
                          const std::array<TensorView, 2>& copies);

}  // namespace cuactor::detail
