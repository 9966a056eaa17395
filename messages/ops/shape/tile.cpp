#include <cuactor/base/status.hpp>
#include <cuactor/kernels/shape/shape.hpp>
#include <cuactor/messages/ops/shape/tile.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>

namespace cuactor::detail {
namespace {

Result<Dims> shape_after_tile(const Dims& x, const Dims& repeats) {
  if (repeats.size() != x.size()) {
    return invalid("repeats is {}, but x has shape {}, so it must have {} counts", repeats, x,
                   x.size());
  }
  Dims y = x;
  for (std::size_t axis = 0; axis < x.size(); ++axis) {
    if (repeats[axis] < 0) {
      return invalid("repeats is {}, but no count may be negative", repeats);
    }
    if (__builtin_mul_overflow(x[axis], repeats[axis], &y[axis])) {
      return invalid("x has shape {} and repeats is {}, so the size of axis {} overflows", x,
                     repeats, axis);
    }
  }
  return y;
}

Result<void> check_tile_request(const Arguments& arguments) {
  const Result<Dims> y =
      shape_after_tile(arguments.tensors[0].shape, arguments.parameters<TileParameters>().repeats);
  CUACTOR_TRY(y);
  return check_shape_is("y", arguments.tensors[1].shape, *y);
}

}  // namespace

const RequestKind tile_kind{.name = "Tile",
                            .check = check_tile_request,
                            .kernel = &tile_kernel,
                            .linear = true,
                            .accepts = dtypes::all};

Result<Dims> tile_output_shape(const TensorRef& x, const Dims& repeats) {
  return output_shape_of(tile_kind, {{"x", x}},
                         [&] { return shape_after_tile(x.layout.shape, repeats); });
}

}  // namespace cuactor::detail
