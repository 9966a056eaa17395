// Operators that steer a run. Those without a lowering are carried out in models/run.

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

}  // namespace

std::vector<Operator> control_operators() {
  return {
      {.type = "If",
       .attributes = "then_branch else_branch",
       .host_inputs = {0},
       .check = check_if},
      {.type = "Prefix",
       .lower = lower_prefix,
       .inputs = 2,
       .attributes = "axis",
       .host_inputs = {1},
       .domain = own_domain},
  };
}

}  // namespace cuactor::detail::ir
