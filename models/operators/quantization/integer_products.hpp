#pragma once

#include <vector>

#include <cuactor/models/lowering/operator.hpp>

namespace cuactor::detail::ir {

/// The rows of the matrix products and convolutions of quantized tensors.
std::vector<Operator> integer_product_rows();

}  // namespace cuactor::detail::ir
