#include <cuactor/models/operators/elementwise/operands.hpp>

namespace cuactor::detail::ir::math {

OutputOptions layout_of_inputs(const AnyTensor& a, const AnyTensor& b) {
  const auto agrees = [](const AnyTensor& x, const AnyTensor& other) {
    return x.size() < other.size() ||
           (x.rank() == 3 && other.rank() <= 3 && size_of(x.dtype()) == 2 &&
            x.is_contiguous(Format::channels_last) && !x.is_contiguous());
  };
  return agrees(a, b) && agrees(b, a) ? OutputOptions{.format = Format::channels_last}
                                      : OutputOptions{};
}

AnyTensor unary(OperatorCall& call, UnaryOp op, const AnyTensor& x) {
  return call.compute(Unary<Any>{op, x}, layout_of_inputs(x));
}

AnyTensor binary(OperatorCall& call, BinaryOp op, const TensorOrNumber<Any>& a,
                 const TensorOrNumber<Any>& b) {
  return call.compute(Binary<Any>{op, a, b}, layout_of_inputs(a.tensor, b.tensor));
}

Tensor<Boolean> compare(OperatorCall& call, CompareOp op, const TensorOrNumber<Any>& a,
                        const TensorOrNumber<Any>& b) {
  return call.compute(Compare<Any>{op, a, b});
}

AnyTensor where(OperatorCall& call, const Tensor<Boolean>& condition, const TensorOrNumber<Any>& a,
                const TensorOrNumber<Any>& b) {
  return call.compute(Where<Any>{condition, a, b});
}

std::optional<Scalar> known_number(const OperatorCall& call, std::size_t index, std::size_t rank) {
  const HostArray* values = call.known(index);
  if (values == nullptr || values->size() != 1 || values->shape().size() > rank) {
    return std::nullopt;
  }
  return scalar_input(call, index);
}

TensorOrNumber<Any> operand(OperatorCall& call, std::size_t index, std::size_t rank) {
  if (const std::optional<Scalar> number = known_number(call, index, rank)) {
    return *number;
  }
  return call.input(index);
}

DType dtype_among(const OperatorCall& call, std::size_t index, DTypeSet allowed) {
  const DType dtype = call.dtype(index);
  if (!allowed.contains(dtype)) {
    reject("input {} holds {}, but must hold {}", index, to_string(dtype), allowed.names());
  }
  return dtype;
}

DType common_dtype(const OperatorCall& call, std::size_t first) {
  const DType dtype = call.dtype(first);
  for (std::size_t index = first + 1; index < call.input_count(); ++index) {
    if (call.has_input(index) && call.dtype(index) != dtype) {
      reject("input {} holds {}, but input {} holds {}", index, to_string(call.dtype(index)), first,
             to_string(dtype));
    }
  }
  return dtype;
}

DType working_dtype(DType dtype) {
  return dtypes::floating.contains(dtype) && dtype != DType::f64 ? DType::f32 : DType::f64;
}

AnyTensor widened(OperatorCall& call, const AnyTensor& x) {
  return as_dtype(call, x, working_dtype(x.dtype()));
}

}  // namespace cuactor::detail::ir::math
