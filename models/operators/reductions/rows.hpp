#pragma once

// The parts of the reductions family that have a file of their own.

#include <vector>

#include <cuactor/models/lowering/operator.hpp>

namespace cuactor::detail::ir::math {

std::vector<Operator> scan_rows();
std::vector<Operator> softmax_rows();

}  // namespace cuactor::detail::ir::math
