#include <algorithm>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/pooling/pooling.hpp>
#include <cuactor/messages/ops/pooling.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {
namespace {

/// The window with so much more padding at the end that rounding down comes to rounding up. Bad
/// figures are left for `slide_window` to refuse.
Window with_overhang(Window window) {
  const std::size_t rank =
      std::min({window.size.size(), window.stride.size(), window.after.size()});
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const std::int64_t step = std::min(window.stride[axis], window.size[axis]);
    std::int64_t& after = window.after[axis];
    if (step > 0 && after >= 0) {
      after += std::min(step - 1, INT64_MAX - after);
    }
  }
  return window;
}

Result<Dims> check_pool_input(const PoolParameters& parameters, const Dims& x) {
  if (parameters.mode < PoolMode::max || parameters.mode > PoolMode::average_without_padding) {
    return invalid("mode is {}, which is no PoolMode", static_cast<std::int64_t>(parameters.mode));
  }
  const Window& window = parameters.window;
  Result<Dims> y =
      slide_window(parameters.ceiling != 0 ? with_overhang(window) : window, x, "window");
  CUACTOR_TRY(y);
  for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
    if (x[axis + 2] == 0) {
      return invalid("x has shape {}, but its spatial axes must not be empty", x);
    }
    const std::int64_t padding = std::max(window.before[axis], window.after[axis]);
    if (padding > window.size[axis] / 2) {
      return invalid("padding is {} along axis {}, but must be at most half the window of {}",
                     padding, axis + 2, window.size[axis]);
    }
    std::int64_t& count = (*y)[axis + 2];
    if ((count - 1) * window.stride[axis] >= x[axis + 2] + window.before[axis]) {
      --count;  // Rounding up made a window that holds nothing of x.
    }
  }
  return y;
}

Result<void> check_pool(const Arguments& arguments) {
  const Dims& x = arguments.tensors[0].shape;
  const Dims& y = arguments.tensors[1].shape;
  const Result<Dims> wanted = check_pool_input(arguments.parameters<PoolParameters>(), x);
  CUACTOR_TRY(wanted);
  if (y != *wanted) {
    return invalid("y has shape {}, but pooling x of shape {} gives {}", y, x, *wanted);
  }
  return {};
}

Result<void> check_pool_backward(const Arguments& arguments) {
  const auto parameters = arguments.parameters<PoolParameters>();
  const TensorView& x = arguments.tensors[0];
  const Dims& dy = arguments.tensors[1].shape;
  const Dims& dx = arguments.tensors[2].shape;
  if (!x.present && parameters.mode == PoolMode::max) {
    return invalid("x is not set, but mode is max, which needs it");
  }
  if (x.present && x.shape != dx) {
    return invalid("dx has shape {}, but x has {}", dx, x.shape);
  }
  const Result<Dims> wanted = check_pool_input(parameters, dx);
  CUACTOR_TRY(wanted);
  if (dy != *wanted) {
    return invalid("dy has shape {}, but pooling dx's shape {} gives {}", dy, dx, *wanted);
  }
  return {};
}

}  // namespace

const RequestKind pool_forward_kind{.name = "PoolForward",
                                    .check = check_pool,
                                    .kernel = &pool_forward_kernel,
                                    .accepts = dtypes::floating | DType::i8};
const RequestKind pool_backward_kind{
    .name = "PoolBackward", .check = check_pool_backward, .kernel = &pool_backward_kernel};

Result<Dims> pooled_shape(const PoolParameters& parameters, const TensorRef& x) {
  const Result<void> usable = check_usable("x", x);
  const Result<Dims> y = usable ? check_pool_input(parameters, x.layout.shape) : usable.error();
  return y ? y : within(pool_forward_kind.name, y.error());
}

}  // namespace cuactor::detail
