#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/shape/shape.hpp>
#include <cuactor/messages/ops/shape/pad.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>

namespace cuactor::detail {
namespace {

Result<Dims> shape_after_pad(const Dims& x, const PadParameters& given) {
  if (given.mode < PadMode::constant || given.mode > PadMode::wrap) {
    return invalid("mode is {}, which is no PadMode", static_cast<std::int64_t>(given.mode));
  }
  for (const auto& [name, amounts] :
       {std::pair{"before", &given.before}, std::pair{"after", &given.after}}) {
    if (!amounts->empty() && amounts->size() != x.size()) {
      return invalid("{} is {}, but x has shape {}, so it must be empty or have {} amounts", name,
                     *amounts, x, x.size());
    }
  }
  Dims y = x;
  for (std::size_t axis = 0; axis < x.size(); ++axis) {
    const AxisPadding padding(given, axis);
    const auto refusal = [&](const char* reason) {
      return invalid("x has shape {}, before is {} and after is {}, so axis {} {}", x, given.before,
                     given.after, axis, reason);
    };
    std::int64_t added = 0;
    if (__builtin_add_overflow(padding.before, padding.after, &added) ||
        __builtin_add_overflow(x[axis], added, &y[axis])) {
      return refusal("has a size that overflows");
    }
    if (y[axis] < 0) {
      return refusal("has a negative size");
    }
    if (y[axis] > 0 && padding.kept(x[axis]) == 0 && given.mode != PadMode::constant) {
      return refusal("keeps no element to pad with, which only the mode constant allows");
    }
  }
  return y;
}

Result<void> check_pad_request(const Arguments& arguments) {
  const Result<Dims> y =
      shape_after_pad(arguments.tensors[0].shape, arguments.parameters<PadParameters>());
  CUACTOR_TRY(y);
  return check_shape_is("y", arguments.tensors[1].shape, *y);
}

}  // namespace

const RequestKind pad_kind{.name = "Pad",
                           .check = check_pad_request,
                           .kernel = &pad_kernel,
                           .linear = true,
                           .accepts = dtypes::all};

Result<Dims> pad_output_shape(const TensorRef& x, const PadParameters& parameters) {
  return output_shape_of(pad_kind, {{"x", x}},
                         [&] { return shape_after_pad(x.layout.shape, parameters); });
}

}  // namespace cuactor::detail
