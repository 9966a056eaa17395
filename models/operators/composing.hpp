#pragma once

// Short ways to compose a layer of a network from several requests.

#include <cstddef>
#include <initializer_list>
#include <string_view>

#include <cuactor/kernels/reduction/parameters.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/elementwise/operands.hpp>

namespace cuactor::detail::ir::layers {

using math::binary;
using math::compare;
using math::unary;
using math::where;
using math::widened;
using math::working_dtype;

/// The axes stay, with size one, so that the result broadcasts against x. None stands for all.
AnyTensor reduced(OperatorCall& call, ReduceOp op, const AnyTensor& x, const Dims& axes);

/// A floating dtype that holds all values of two others.
DType dtype_for_both(DType a, DType b);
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
