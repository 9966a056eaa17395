#pragma once

// Short ways to send elementwise requests, for operators that are made of several.

#include <cstddef>
#include <optional>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/models/lowering/toolkit.hpp>

namespace cuactor::detail::ir::math {

/// `compute` keeps channels last only from four axes on. This keeps it for the 16-bit sequences
/// between two convolutions too, if all of the largest inputs have it.
OutputOptions layout_of_inputs(const AnyTensor& a, const AnyTensor& b = {});

AnyTensor unary(OperatorCall& call, UnaryOp op, const AnyTensor& x);
AnyTensor binary(OperatorCall& call, BinaryOp op, const TensorOrNumber<Any>& a,
                 const TensorOrNumber<Any>& b);
Tensor<Boolean> compare(OperatorCall& call, CompareOp op, const TensorOrNumber<Any>& a,
                        const TensorOrNumber<Any>& b);
/// At least one of `a` and `b` must be a tensor.
AnyTensor where(OperatorCall& call, const Tensor<Boolean>& condition, const TensorOrNumber<Any>& a,
                const TensorOrNumber<Any>& b);

/// The value of an input that is known and has one element, if broadcasting it against a tensor
/// with `rank` axes adds no axis.
std::optional<Scalar> known_number(const OperatorCall& call, std::size_t index,
                                   std::size_t rank = max_rank);
/// That number, which needs no upload and no load in the kernel, or else the input's tensor.
TensorOrNumber<Any> operand(OperatorCall& call, std::size_t index, std::size_t rank);

/// The dtype of an input, which must be one of `allowed`.
DType dtype_among(const OperatorCall& call, std::size_t index, DTypeSet allowed);
/// The dtype that the inputs from `first` on must share. A request cannot check that of a number.
DType common_dtype(const OperatorCall& call, std::size_t first = 0);

/// The floating dtype for the steps between input and output: f32 for f16 and bf16, where those
/// steps could overflow, and f64 for integers.
DType working_dtype(DType dtype);
AnyTensor widened(OperatorCall& call, const AnyTensor& x);

/// As ONNX's `Cast`, which keeps an integer's low bits where our `Cast` saturates.
AnyTensor wrapped_to(OperatorCall& call, const AnyTensor& x, DType dtype);

}  // namespace cuactor::detail::ir::math
