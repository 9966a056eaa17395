#include <cuactor/base/status.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>
#include <cuactor/messages/tensor/shapes.hpp>

namespace cuactor::detail {

Result<Dims> broadcast_shapes(const char* a_name, const Dims& a, const char* b_name,
                              const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims y = a.size() < b.size() ? b : a;
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& size = y[axis + y.size() - shorter.size()];
    if (size == 1) {
      size = shorter[axis];
    } else if (shorter[axis] != size && shorter[axis] != 1) {
      return invalid("{} has shape {} and {} has {}, which do not broadcast", a_name, a, b_name, b);
    }
  }
  return y;
}

Result<std::size_t> checked_axis(std::int64_t axis, const char* name, const Dims& shape) {
  const std::int64_t rank = std::ssize(shape);
  if (rank == 0) {
    return invalid("axis is {}, but {} has no axes", axis, name);
  }
  if (axis < -rank || axis >= rank) {
    return invalid("axis is {}, but {} has shape {}, so it must be from {} to {}", axis, name,
                   shape, -rank, rank - 1);
  }
  return static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
}

Result<void> check_shape_is(const char* name, const Dims& shape, const Dims& wanted) {
  if (shape != wanted) {
    return invalid("{} has shape {}, but must have {}", name, shape, wanted);
  }
  return {};
}

Result<Dims> output_shape_of(const RequestKind& kind, std::initializer_list<NamedInput> inputs,
                             const std::function<Result<Dims>()>& shape) {
  const Result<Dims> y = [&]() -> Result<Dims> {
    for (const NamedInput& input : inputs) {
      CUACTOR_TRY(check_usable(input.name, input.tensor));
    }
    Result<Dims> result = shape();
    CUACTOR_TRY(result);
    const DType dtype = inputs.size() == 0 ? DType::u8 : inputs.begin()->tensor.dtype;
    CUACTOR_TRY(packed_layout(*result, Format::row_major, dtype));
    return result;
  }();
  return y ? y : within(kind.name, y.error());
}

}  // namespace cuactor::detail
