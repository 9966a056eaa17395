#include <algorithm>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/pooling/pooling.hpp>
#include <cuactor/messages/ops/pooling.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {
namespace {

/// The window with as much more padding at the end as rounding up lets the last one reach past it.
/// Bad figures are left for `slide_window` to refuse.
Window with_overhang(Window window) {
  const std::size_t rank = std::min(
      {window.size.size(), window.stride.size(), window.after.size(), window.dilation.size()});
  for (std::size_t axis = 0; axis < rank; ++axis) {
    std::int64_t& after = window.after[axis];
    std::int64_t last_tap = 0;
    if (window.size[axis] > 0 && window.stride[axis] > 0 && window.dilation[axis] > 0 &&
        after >= 0 &&
        !__builtin_mul_overflow(window.size[axis] - 1, window.dilation[axis], &last_tap)) {
      after += std::min({window.stride[axis] - 1, last_tap, INT64_MAX - after});
    }
  }
  return window;
}

/// The windows along one axis of x, with figures that `slide_window` has passed.
struct PoolWindows {
  PoolWindows(const Window& window, std::size_t axis, std::int64_t size)
      : input(size),
        before(window.before[axis]),
        after(window.after[axis]),
        stride(window.stride[axis]),
        dilation(window.dilation[axis]),
        last_tap((window.size[axis] - 1) * dilation) {}

  /// How many windows start before the end of x.
  [[nodiscard]] std::int64_t starting_in_time() const {
    return ((before + input - 1) / stride) + 1;
  }

  /// Their number, rounded up. PyTorch and ONNX leave the last out if it starts after x.
  [[nodiscard]] std::int64_t count_rounded_up() const {
    const std::int64_t room = before + input + after - 1 - last_tap;
    const std::int64_t count = room <= 0 ? 1 : ((room - 1) / stride) + 2;
    return count > starting_in_time() ? count - 1 : count;
  }

  /// The first of `count` windows that holds no element of x, or `count` if they all hold one.
  [[nodiscard]] std::int64_t first_empty(std::int64_t count) const {
    if (last_tap < before) {
      return 0;
    }
    const std::int64_t in_time = std::min(count, starting_in_time());
    if (dilation > input) {
      // A window that starts in the padding can step over x. The place of its first tap past the
      // padding repeats from window to window, and only `input` different places are in x.
      const std::int64_t tried = std::min(in_time - 1, input);
      for (std::int64_t number = 0; number <= tried && number * stride < before; ++number) {
        const std::int64_t behind = (before - (number * stride)) % dilation;
        if (behind != 0 && dilation - behind >= input) {
          return number;
        }
      }
    }
    return in_time;
  }

  std::int64_t input;
  std::int64_t before;
  std::int64_t after;
  std::int64_t stride;
  std::int64_t dilation;
  std::int64_t last_tap;
};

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
    const PoolWindows windows(window, axis, x[axis + 2]);
    std::int64_t& count = (*y)[axis + 2];
    count = parameters.ceiling != 0 ? windows.count_rounded_up() : count;
    if (const std::int64_t empty = windows.first_empty(count); empty < count) {
      return invalid(
          "padding is {} and {} along axis {}, so window {} holds none of x's {} elements there "
          "(window = {}, stride = {}, dilation = {})",
          windows.before, windows.after, axis + 2, empty, windows.input, window.size[axis],
          windows.stride, windows.dilation);
    }
  }
  return y;
}

Result<void> check_pool(const Arguments& arguments) {
  const Dims& x = arguments.tensors[0].shape;
  const Dims& y = arguments.tensors[1].shape;
  const TensorView& indices = arguments.tensors[2];
  const auto parameters = arguments.parameters<PoolParameters>();
  const Result<Dims> wanted = check_pool_input(parameters, x);
  CUACTOR_TRY(wanted);
  if (y != *wanted) {
    return invalid("y has shape {}, but pooling x of shape {} gives {}", y, x, *wanted);
  }
  if (parameters.indexing < PoolIndexing::within_channel ||
      parameters.indexing > PoolIndexing::within_tensor_column_major) {
    return invalid("indexing is {}, which is no PoolIndexing",
                   static_cast<std::int64_t>(parameters.indexing));
  }
  if (indices.present && parameters.mode != PoolMode::max) {
    return invalid("indices is set, but mode is an average, which has none");
  }
  return indices.present ? check_shape_is("indices", indices.shape, y) : Result<void>{};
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
                                    .accepts = dtypes::floating | DType::i8 | DType::u8};
const RequestKind pool_backward_kind{
    .name = "PoolBackward", .check = check_pool_backward, .kernel = &pool_backward_kernel};

Result<Dims> pooled_shape(const PoolParameters& parameters, const TensorRef& x) {
  const Result<void> usable = check_usable("x", x);
  const Result<Dims> y = usable ? check_pool_input(parameters, x.layout.shape) : usable.error();
  return y ? y : within(pool_forward_kind.name, y.error());
}

}  // namespace cuactor::detail
