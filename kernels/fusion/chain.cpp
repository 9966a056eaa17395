#include <algorithm>
#include <optional>
#include <vector>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/elementwise/elementwise.hpp>
#include <cuactor/kernels/fusion/chain.hpp>
#include <cuactor/kernels/fusion/fusion.hpp>

namespace cuactor::detail::chain {
namespace {

/// The numbers of the nodes that a fusion needs, by their kind.
struct SortedNodes {
  std::vector<std::size_t> inputs;
  std::vector<std::size_t> links;
  std::vector<std::size_t> outputs;
};

Result<SortedNodes> sort_for_chain(std::span<const FusionNode> nodes) {
  const std::vector<bool> needed = needed_nodes(nodes);
  SortedNodes sorted;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    const FusionOperation operation = nodes[index].operation;
    if (!needed[index]) {
      continue;
    }
    if (operation == FusionOperation::input) {
      sorted.inputs.push_back(index);
    } else if (operation == FusionOperation::elementwise) {
      sorted.links.push_back(index);
    } else if (operation == FusionOperation::output) {
      sorted.outputs.push_back(index);
    } else {
      return failure(ErrorCode::unsupported, "node {} ({}) is not elementwise", index,
                     name_of(nodes[index]));
    }
  }
  if (sorted.outputs.size() != 1 || std::ssize(sorted.inputs) > most_inputs ||
      sorted.links.size() < 2 || std::ssize(sorted.links) > most_links) {
    return failure(ErrorCode::unsupported,
                   "it takes one output, at most {} inputs, and from 2 to {} operations",
                   most_inputs, most_links);
  }
  // The kernel would compute such a node again for each element that it is broadcast to.
  for (const std::size_t index : sorted.links) {
    if (nodes[index].shape != nodes[sorted.outputs[0]].shape) {
      return failure(ErrorCode::unsupported, "node {} has not the output's shape", index);
    }
  }
  return sorted;
}

/// Gives each value that must wait a slot, from its own link to the last one that reads it.
void assign_links(std::span<const FusionNode> nodes, const SortedNodes& sorted, DType dtype,
                  Program& program) {
  std::vector<int> last_reader(nodes.size(), -1);
  for (int position = 0; position < program.link_count; ++position) {
    for (const std::size_t operand : nodes[sorted.links[position]].operands) {
      if (operand != FusionNode::none) {
        last_reader[operand] = position;
      }
    }
  }
  std::vector<Source> sources(nodes.size(), last_result);
  std::array<int, most_slots> busy_until{};
  for (int slot = 0; slot < program.input_count; ++slot) {
    sources[sorted.inputs[slot]] = static_cast<Source>(slot);
    busy_until.at(slot) = last_reader[sorted.inputs[slot]];
  }
  program.slot_count = program.input_count;

  for (int position = 0; position < program.link_count; ++position) {
    const std::size_t index = sorted.links[position];
    const auto& [op, numbers, activation] = nodes[index].formula;
    const auto [a, b, unused] = nodes[index].operands;
    const auto source_of = [&](std::size_t operand) {
      return operand == FusionNode::none ? own_number : sources[operand];
    };
    const Scalar number = elementwise::held_as(elementwise::number_dtype(op.signature, dtype),
                                               numbers[a == FusionNode::none ? 0 : 1]);
    if (last_reader[index] > position + 1) {
      const auto is_free = [&](int until) { return until <= position; };
      sources[index] =
          static_cast<Source>(std::ranges::find_if(busy_until, is_free) - busy_until.begin());
      busy_until.at(sources[index]) = last_reader[index];
      program.slot_count = std::max(program.slot_count, sources[index] + 1);
    }
    program.links.at(position) = {.formula = {elementwise::key_of(op), activation},
                                  .a = source_of(a),
                                  .b = source_of(b),
                                  .kept_in = sources[index],
                                  .number = convert_scalar<float>(number)};
  }
}

}  // namespace

Result<Chain> Chain::of(std::span<const FusionNode> nodes, std::span<const TensorView> tensors) {
  const Result<SortedNodes> sorted = sort_for_chain(nodes);
  CUACTOR_TRY(sorted);
  Chain chain;
  chain.output_ = nodes[sorted->outputs[0]].tensor;
  const TensorView& output = tensors[chain.output_];
  if (output.dtype == DType::f64 || output.count() % width != 0) {
    return failure(ErrorCode::unsupported, "it takes multiples of {} elements, and no f64", width);
  }
  chain.vector_count_ = output.count() / width;
  std::ranges::transform(sorted->inputs, chain.inputs_.begin(),
                         [&](std::size_t index) { return nodes[index].tensor; });
  chain.program_ = {.dtype = output.dtype,
                    .input_count = static_cast<int>(sorted->inputs.size()),
                    .link_count = static_cast<int>(sorted->links.size())};
  assign_links(nodes, *sorted, output.dtype, chain.program_);
  CUACTOR_TRY(chain.program_for(tensors));
  return chain;
}

Result<Program> Chain::program_for(std::span<const TensorView> tensors) const {
  using elementwise::VectorOperand;
  const TensorView& y = tensors[output_];
  Program program = program_;
  const std::optional<VectorOperand> output = VectorOperand::of(y, y, width);
  if (!output || output->reach() != VectorOperand::Reach::whole) {
    return failure(ErrorCode::unsupported, "the output cannot be stored in aligned vectors");
  }
  program.output = *output;
  for (int slot = 0; slot < program.input_count; ++slot) {
    const std::optional<VectorOperand> input =
        VectorOperand::of(tensors[inputs_.at(slot)], y, width);
    if (!input) {
      return failure(ErrorCode::unsupported, "an input is too large, or has too many axes");
    }
    program.inputs.at(slot) = *input;
  }
  return program;
}

}  // namespace cuactor::detail::chain
