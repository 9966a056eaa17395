#include <cuactor/messages/ops/activation.hpp>
#include <cuactor/messages/ops/copy.hpp>
#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/messages/ops/elementwise/where.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/fused/rows.hpp>

namespace cuactor::detail::ir {
namespace {

/// A view with one element along each axis that only repeats it.
AnyTensor without_repeats(AnyTensor x) {
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (x.strides()[axis] == 0 && x.shape()[axis] > 1) {
      x = x.slice(static_cast<std::int64_t>(axis), 0, 1);
    }
  }
  return x;
}

/// Clips the finite elements. Minus infinity in a mask hides a key for good, so it stays.
AnyTensor with_finite_clipped(OperatorCall& call, const AnyTensor& x, double limit) {
  const AnyTensor clipped = call.compute(ActivationForward<Any>{
      .x = x, .activation = Activation::clip, .activation_options = {.min = -limit, .max = limit}});
  const Tensor<Boolean> is_infinite = call.compute(Predicate<Any>{PredicateOp::is_infinite, x});
  return call.compute(Where<Any>{.condition = is_infinite, .a = x, .b = clipped});
}

/// Casts to `dtype`, the number of a `DType`. With a `limit`, no finite element ends beyond that.
/// With `channels_last`, the same kernel lays the result out for a convolution.
void lower_border_cast(OperatorCall& call) {
  const Attributes& attributes = call.attributes();
  AnyTensor x = without_repeats(call.input(0));
  if (attributes.has("limit")) {
    x = with_finite_clipped(call, x, attributes.real("limit"));
  }
  OutputOptions options{.dtype = static_cast<DType>(attributes.integer("dtype"))};
  if (attributes.flag("channels_last")) {
    options.format = Format::channels_last;
  }
  call.set_output(0, call.compute(Cast<Any, Any>{x}, options).expand(call.shape(0)));
}

}  // namespace

Operator border_cast_row() {
  return {.type = "Cast", .lower = lower_border_cast, .domain = own_domain};
}

}  // namespace cuactor::detail::ir
