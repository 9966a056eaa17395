#include <cuactor/base/dtype_set.hpp>
#include <cuactor/messages/ops/reduction/reduce.hpp>
#include <cuactor/models/onnx/reader.hpp>
#include <cuactor/models/operators/composing.hpp>

namespace cuactor::detail::ir::layers {

AnyTensor reduced(OperatorCall& call, ReduceOp op, const AnyTensor& x, const Dims& axes) {
  return call.compute(Reduce<Any>{.op = op, .x = x, .axes = axes, .keep_axes = true});
}

DType dtype_for_both(DType a, DType b) {
  if (a == b) {
    return a;
  }
  return a == DType::f64 || b == DType::f64 ? DType::f64 : DType::f32;
}

DType precision_in(const Attributes& attributes, std::string_view name, DType if_absent) {
  if (!attributes.has(name)) {
    return if_absent;
  }
  const DType dtype = dtype_from_onnx(attributes.integer(name)).value();
  if (!dtypes::floating.contains(dtype)) {
    reject("{} is {}, but must be {}", name, to_string(dtype), dtypes::floating.names());
  }
  return dtype;
}

AnyTensor parameter(OperatorCall& call, std::size_t index, DType dtype) {
  if (!call.has_input(index) || call.dtype(index) == dtype) {
    return call.optional_input(index);
  }
  return call.once(fmt::format("input {} as {}", index, to_string(dtype)), {index},
                   [&] { return as_dtype(call, call.input(index), dtype); });
}

bool is_given(const Node& node, std::size_t index) {
  return index < node.inputs.size() && node.inputs[index] != no_value;
}

void require_floating(const OperatorCall& call, std::initializer_list<std::size_t> indices) {
  for (const std::size_t index : indices) {
    if (call.has_input(index)) {
      math::dtype_among(call, index, dtypes::floating);
    }
  }
}

void require_shape(const OperatorCall& call, std::size_t index, const Dims& shape) {
  if (call.has_input(index) && call.shape(index) != shape) {
    reject("input {} has shape {}, but must have {}", index, call.shape(index), shape);
  }
}

}  // namespace cuactor::detail::ir::layers
