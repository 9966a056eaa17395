#include <algorithm>
#include <cstdint>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/ops/window.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_figures(const char* name, const Dims& figures, std::size_t rank,
                           std::int64_t least) {
  if (figures.size() != rank) {
    return invalid("{} is {}, but x has {} spatial {}", name, figures, rank,
                   rank == 1 ? "axis" : "axes");
  }
  if (*std::ranges::min_element(figures) < least) {
    return invalid("{} is {}, but each figure must be at least {}", name, figures, least);
  }
  return {};
}

Result<std::int64_t> count_positions(const Window& window, std::size_t axis, std::int64_t input,
                                     const char* size_name) {
  std::int64_t padded = 0;
  if (__builtin_add_overflow(input, window.before[axis], &padded) ||
      __builtin_add_overflow(padded, window.after[axis], &padded)) {
    return invalid("padding of {} and {} overflows axis {} of x", window.before[axis],
                   window.after[axis], axis + 2);
  }
  std::int64_t last_tap = 0;
  if (__builtin_mul_overflow(window.size[axis] - 1, window.dilation[axis], &last_tap)) {
    return invalid("{} is {}, which overflows with dilation {}", size_name, window.size,
                   window.dilation);
  }
  if (last_tap >= padded) {
    return invalid("{} is {} and spans {} along axis {}, but x has only {} there, padding included",
                   size_name, window.size, static_cast<std::uint64_t>(last_tap) + 1, axis + 2,
                   padded);
  }
  return ((padded - 1 - last_tap) / window.stride[axis]) + 1;
}

}  // namespace

Window resolve_window(const Dims& size, const Padding& padding, const Dims& stride,
                      const Dims& dilation) {
  const Dims zeros = Dims::filled(size.size(), 0);
  const Dims ones = Dims::filled(size.size(), 1);
  const bool padded = !padding.before().empty() || !padding.after().empty();
  return {.size = size,
          .before = padded ? padding.before() : zeros,
          .after = padded ? padding.after() : zeros,
          .stride = stride.empty() ? ones : stride,
          .dilation = dilation.empty() ? ones : dilation};
}

Result<void> check_spatial_rank(const Dims& x) {
  if (x.size() < 3 || x.size() > 2 + max_spatial_rank) {
    return invalid("x has shape {}, but must be [N, C, ...] with 1 to {} spatial axes", x,
                   max_spatial_rank);
  }
  return {};
}

Result<Dims> slide_window(const Window& window, const Dims& x, const char* size_name) {
  CUACTOR_TRY(check_spatial_rank(x));
  const std::size_t rank = x.size() - 2;
  CUACTOR_TRY(check_figures(size_name, window.size, rank, 1));
  CUACTOR_TRY(check_figures("padding", window.before, rank, 0));
  CUACTOR_TRY(check_figures("padding", window.after, rank, 0));
  CUACTOR_TRY(check_figures("stride", window.stride, rank, 1));
  CUACTOR_TRY(check_figures("dilation", window.dilation, rank, 1));
  Dims y = x;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const Result<std::int64_t> count = count_positions(window, axis, x[axis + 2], size_name);
    CUACTOR_TRY(count);
    y[axis + 2] = *count;
  }
  return y;
}

}  // namespace cuactor::detail
