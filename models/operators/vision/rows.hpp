#pragma once

// The parts of the vision family. Each is in the file of its name.

#include <vector>

#include <cuactor/models/lowering/operator.hpp>

namespace cuactor::detail::ir {

std::vector<Operator> convolution_rows();
std::vector<Operator> detection_rows();
std::vector<Operator> grid_rows();
std::vector<Operator> pooling_rows();
std::vector<Operator> resize_rows();
std::vector<Operator> unpooling_rows();

}  // namespace cuactor::detail::ir
