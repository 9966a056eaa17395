// Operators that steer a run. Those without a lowering are carried out in models/run.

#include <algorithm>

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/families.hpp>

namespace cuactor::detail::ir {
namespace {

/// Follows an operator with a `counted_axis`, and cuts its output to the true size.
void lower_prefix(OperatorCall& call) {
  const std::int64_t count = scalar_input(call, 1).integer();
  call.set_output(0, call.input(0).slice(call.attributes().integer("axis"), 0, count));
}

void check_if(const Node& node) {
  if (node.inputs.size() != 1) {
    reject("it has no condition");
  }
  for (const char* name : {"then_branch", "else_branch"}) {
    const Graph& branch = node.attributes.graph(name);
    if (!branch.inputs.empty() || branch.outputs.size() != node.outputs.size()) {
      reject("{} has {} inputs and {} outputs, but must have none and {}", name,
             branch.inputs.size(), branch.outputs.size(), node.outputs.size());
    }
  }
}

/// Those from `first` on must all be given.
void check_iterated_inputs(const Node& node, std::size_t first) {
  for (std::size_t index = first; index < node.inputs.size(); ++index) {
    if (node.inputs[index] == no_value) {
      reject("input {} is left out", index);
    }
  }
}

void check_body(const Node& node, std::size_t inputs, std::size_t least_outputs) {
  const Graph& body = node.attributes.graph("body");
  if (body.inputs.size() != inputs || body.outputs.size() < least_outputs) {
    reject("body has {} inputs and {} outputs, but must have {} and at least {}",
           body.inputs.size(), body.outputs.size(), inputs, least_outputs);
  }
}

void check_loop(const Node& node) {
  const std::size_t carried = std::max<std::size_t>(node.inputs.size(), 2) - 2;
  check_iterated_inputs(node, 2);
  check_body(node, 2 + carried, 1 + std::max(carried, node.outputs.size()));
}

/// Checks a `Scan`'s axes and directions for its `count` scan inputs or outputs.
void check_scan_lists(const Node& node, const char* side, std::size_t count) {
  const std::string axes = fmt::format("scan_{}_axes", side);
  const std::string directions = fmt::format("scan_{}_directions", side);
  for (const std::string& name : {axes, directions}) {
    if (const std::size_t given = node.attributes.integers(name).size();
        node.attributes.has(name) && given != count) {
      reject("{} has {} values, but there are {} scan {}s", name, given, count, side);
    }
  }
  for (const std::int64_t direction : node.attributes.integers(directions)) {
    if (direction != 0 && direction != 1) {
      reject("{} holds {}, but a direction is 0 or 1", directions, direction);
    }
  }
}

void check_scan(const Node& node) {
  const std::int64_t scanned = node.attributes.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(node.inputs)) {
    reject("num_scan_inputs is {}, but must be from 1 to its {} inputs", scanned,
           node.inputs.size());
  }
  const std::size_t carried = node.inputs.size() - static_cast<std::size_t>(scanned);
  check_iterated_inputs(node, 0);
  check_body(node, node.inputs.size(), std::max(carried, node.outputs.size()));
  check_scan_lists(node, "input", static_cast<std::size_t>(scanned));
  check_scan_lists(node, "output", node.attributes.graph("body").outputs.size() - carried);
}

}  // namespace

std::vector<Operator> control_operators() {
  return {
      {.type = "If",
       .attributes = "then_branch else_branch",
       .host_inputs = {0},
       .check = check_if},
      {.type = "Loop", .inputs = any_number, .attributes = "body", .check = check_loop},
      {.type = "Scan",
       .since = 9,
       .inputs = any_number,
       .attributes = "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
                     "scan_output_directions",
       .check = check_scan},
      {.type = "Prefix",
       .lower = lower_prefix,
       .inputs = 2,
       .attributes = "axis",
       .host_inputs = {1},
       .domain = own_domain},
  };
}

}  // namespace cuactor::detail::ir
