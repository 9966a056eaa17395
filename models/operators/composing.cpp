#include <cuactor/base/dtype_set.hpp>
#include <cuactor/messages/ops/elementwise/binary.hpp>
#include <cuactor/messages/ops/elementwise/unary.hpp>
#include <cuactor/messages/ops/reduction/reduce.hpp>
#include <cuactor/models/operators/composing.hpp>

namespace cuactor::detail::ir::layers {

AnyTensor unary(OperatorCall& call, UnaryOp op, const AnyTensor& x) {
  return call.compute(Unary<Any>{.op = op, .x = x});
}

AnyTensor binary(OperatorCall& call, BinaryOp op, const TensorOrNumber<Any>& a,
                 const TensorOrNumber<Any>& b) {
  return call.compute(Binary<Any>{.op = op, .a = a, .b = b});
}

AnyTensor reduced(OperatorCall& call, ReduceOp op, const AnyTensor& x, const Dims& axes) {
  return call.compute(Reduce<Any>{.op = op, .x = x, .axes = axes, .keep_axes = true});
}

DType wide_dtype(DType dtype) {
  return dtype == DType::f16 || dtype == DType::bf16 ? DType::f32 : dtype;
}

DType common_dtype(DType a, DType b) {
  if (a == b) {
    return a;
  }
  return a == DType::f64 || b == DType::f64 ? DType::f64 : DType::f32;
}

DType precision_in(const Attributes& attributes, std::string_view name, DType if_absent) {
  if (!attributes.has(name)) {
    return if_absent;
  }
  switch (attributes.integer(name)) {
    case 1:
      return DType::f32;
    case 10:
      return DType::f16;
    case 11:
      return DType::f64;
    case 16:
      return DType::bf16;
    default:
      decline("{} is {}, which is no floating dtype", name, attributes.integer(name));
  }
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
    if (call.has_input(index) && !dtypes::floating.contains(call.dtype(index))) {
      reject("input {} holds {}, but must hold {}", index, to_string(call.dtype(index)),
             dtypes::floating.names());
    }
  }
}

void require_shape(const OperatorCall& call, std::size_t index, const Dims& shape) {
  if (call.has_input(index) && call.shape(index) != shape) {
    reject("input {} has shape {}, but must have {}", index, call.shape(index), shape);
  }
}

}  // namespace cuactor::detail::ir::layers
