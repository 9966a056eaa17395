#pragma once

// The parts of the elementwise family. Each is in the file of its name.

#include <vector>

#include <cuactor/models/lowering/operator.hpp>

namespace cuactor::detail::ir::math {

std::vector<Operator> activation_rows();
std::vector<Operator> binary_rows();
std::vector<Operator> cast_rows();
std::vector<Operator> unary_rows();

}  // namespace cuactor::detail::ir::math
