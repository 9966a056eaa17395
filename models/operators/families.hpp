#pragma once

// The rows of the table of operators, by family. Each is in the file or folder of its name.

#include <vector>

#include <cuactor/models/lowering/operator.hpp>

namespace cuactor::detail::ir {

std::vector<Operator> attention_operators();
std::vector<Operator> control_operators();
std::vector<Operator> elementwise_operators();
std::vector<Operator> fused_operators();
std::vector<Operator> indexing_operators();
std::vector<Operator> losses_operators();
std::vector<Operator> norms_operators();
std::vector<Operator> products_operators();
std::vector<Operator> quantization_operators();
std::vector<Operator> random_operators();
std::vector<Operator> recurrent_operators();
std::vector<Operator> reductions_operators();
std::vector<Operator> shapes_operators();
std::vector<Operator> signal_operators();
std::vector<Operator> vision_operators();

}  // namespace cuactor::detail::ir
