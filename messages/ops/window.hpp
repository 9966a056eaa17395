#pragma once

#include <cuactor/base/result.hpp>
#include <cuactor/kernels/common/padding.hpp>
#include <cuactor/kernels/common/window.hpp>

namespace cuactor::detail {

/// A request's window, with no padding and steps of one where it left those empty. Not yet checked.
Window resolve_window(const Dims& size, const Padding& padding, const Dims& stride,
                      const Dims& dilation = {});

/// Checks that `x` is a shape [N, C, ...] with one to three spatial axes.
Result<void> check_spatial_rank(const Dims& x);

/// Checks `x`'s rank and the window, and gives the shape [N, C, ...] that sliding it over `x`
/// makes. `size_name` is what messages call `window.size`. Once this has passed, no position in the
/// padded input overflows.
Result<Dims> slide_window(const Window& window, const Dims& x, const char* size_name);

}  // namespace cuactor::detail
