#pragma once

// Short ways to compose a layer of a network from several requests.

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include <cuactor/kernels/elementwise/parameters.hpp>
#include <cuactor/kernels/reduction/parameters.hpp>
#include <cuactor/messages/ops/elementwise/tensor_or_number.hpp>
#include <cuactor/models/lowering/toolkit.hpp>

namespace cuactor::detail::ir::layers {

AnyTensor unary(OperatorCall& call, UnaryOp op, const AnyTensor& x);
AnyTensor binary(OperatorCall& call, BinaryOp op, const TensorOrNumber<Any>& a,
                 const TensorOrNumber<Any>& b);
/// The axes stay, with size one, so that the result broadcasts against x. None stands for all.
AnyTensor reduced(OperatorCall& call, ReduceOp op, const AnyTensor& x, const Dims& axes);

/// f32 for the 16-bit floating types, whose intermediate results could overflow, and else `dtype`.
DType wide_dtype(DType dtype);
/// A floating dtype that holds all values of two others.
DType common_dtype(DType a, DType b);
/// The floating dtype that an attribute such as `stash_type` names by ONNX's number.
DType precision_in(const Attributes& attributes, std::string_view name, DType if_absent);

/// An input in that dtype, which is converted only once if it is a weight. Not set if left out.
AnyTensor parameter(OperatorCall& call, std::size_t index, DType dtype);

/// For a row's `check`: whether the node has that input.
bool is_given(const Node& node, std::size_t index);
/// Each of these rejects an input that is given and is not so.
void require_floating(const OperatorCall& call, std::initializer_list<std::size_t> indices);
void require_shape(const OperatorCall& call, std::size_t index, const Dims& shape);

}  // namespace cuactor::detail::ir::layers
