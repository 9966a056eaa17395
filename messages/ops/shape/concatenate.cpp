#include <array>
#include <functional>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/shape/shape.hpp>
#include <cuactor/messages/ops/shape/concatenate.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>
#include <cuactor/messages/tensor/shapes.hpp>

namespace cuactor::detail {
namespace {

Result<Dims> join_shapes(std::size_t count, const std::function<const Dims&(std::size_t)>& shape_of,
                         std::int64_t named_axis) {
  if (count == 0) {
    return invalid("inputs is empty, but there must be at least one");
  }
  Dims y = shape_of(0);
  const Result<std::size_t> axis = checked_axis(named_axis, "inputs[0]", y);
  CUACTOR_TRY(axis);
  for (std::size_t index = 1; index < count; ++index) {
    const Dims& shape = shape_of(index);
    Dims fitting = y;
    fitting[*axis] = shape.size() == y.size() ? shape[*axis] : 0;
    if (shape != fitting) {
      return invalid("inputs[{}] has shape {} and inputs[0] has {}, but only axis {} may differ",
                     index, shape, shape_of(0), *axis);
    }
    if (__builtin_add_overflow(y[*axis], shape[*axis], &y[*axis])) {
      return invalid("the sum of the inputs' sizes along axis {} overflows", *axis);
    }
  }
  return y;
}

Result<void> check_concatenate(const Arguments& arguments) {
  const Result<Dims> y = join_shapes(
      arguments.tensors.size() - 1,
      [&](std::size_t index) -> const Dims& { return arguments.tensors[index].shape; },
      arguments.parameters<ConcatenateParameters>().axis);
  CUACTOR_TRY(y);
  return check_shape_is("y", arguments.tensors.back().shape, *y);
}

}  // namespace

const RequestKind concatenate_kind{.name = "Concatenate",
                                   .check = check_concatenate,
                                   .kernel = &concatenate_kernel,
                                   .linear = true,
                                   .accepts = dtypes::all};

const char* concatenated_input_name(std::size_t index) {
  static const auto names = [] {
    std::array<std::array<char, sizeof "inputs[999]">, 1000> all{};
    for (std::size_t number = 0; number < all.size(); ++number) {
      fmt::format("inputs[{}]", number).copy(all[number].data(), all[number].size() - 1);
    }
    return all;
  }();
  return index < names.size() ? names[index].data() : "an input after inputs[999]";
}

Result<Dims> concatenated_shape(std::span<const TensorRef* const> inputs, std::int64_t axis) {
  return output_shape_of(concatenate_kind, {}, [&]() -> Result<Dims> {
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      CUACTOR_TRY(check_usable(concatenated_input_name(index), *inputs[index]));
    }
    Result<Dims> y = join_shapes(
        inputs.size(),
        [&](std::size_t index) -> const Dims& { return inputs[index]->layout.shape; }, axis);
    CUACTOR_TRY(y);
    CUACTOR_TRY(packed_layout(*y, Format::row_major, inputs[0]->dtype));
    return y;
  });
}

}  // namespace cuactor::detail
