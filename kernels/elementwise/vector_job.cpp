#include <cuactor/kernels/elementwise/vector_job.hpp>

namespace cuactor::detail::elementwise {

std::optional<VectorOperands> VectorOperands::of(const Problem& problem, int width) {
  const std::optional<VectorOperand> y = VectorOperand::of(*problem.y, *problem.y, width);
  if (!y || y->reach() != VectorOperand::Reach::whole) {
    return std::nullopt;
  }
  VectorOperands operands{.y = *y};
  for (std::size_t slot = 0; slot < most_inputs; ++slot) {
    const TensorView* tensor = problem.inputs[slot];
    const std::optional<VectorOperand> input = tensor != nullptr
                                                   ? VectorOperand::of(*tensor, *problem.y, width)
                                                   : VectorOperand(problem.numbers[slot]);
    if (!input) {
      return std::nullopt;
    }
    operands.inputs[slot] = *input;
  }
  return operands;
}

}  // namespace cuactor::detail::elementwise
