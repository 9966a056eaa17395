#include <cuactor/kernels/elementwise/problem.hpp>

namespace cuactor::detail::elementwise {

Problem::Problem(const Arguments& arguments)
    : row(&known_row(arguments.parameters<Op>())),
      dtype(arguments.tensors[typical_tensor(row->op.signature, arguments.tensors)].dtype),
      y(&arguments.tensors.back()) {
  const Parameters given = parameters_of(arguments);
  formula = {key_of(given.op), given.activation};
  for (std::size_t slot = 0; slot < arity_of(given.op.signature); ++slot) {
    if (arguments.tensors[slot].present) {
      inputs[slot] = &arguments.tensors[slot];
    } else {
      numbers[slot] = held_as(number_dtype(given.op.signature, dtype), given.numbers[slot]);
    }
  }
}

OffsetCalculator<most_inputs + 1> Problem::offsets() const {
  std::array<Layout, most_inputs> spread;
  std::array<const Layout*, most_inputs + 1> layouts{y};
  for (std::size_t slot = 0; slot < most_inputs; ++slot) {
    spread[slot] =
        broadcast_layout(inputs[slot] != nullptr ? inputs[slot]->layout() : Layout{}, y->shape);
    layouts[slot + 1] = &spread[slot];
  }
  return OffsetCalculator<most_inputs + 1>(layouts);
}

}  // namespace cuactor::detail::elementwise
