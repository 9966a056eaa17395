// The interpreter's way into and out of the branches of an `If`, and the bodies of loops.

#include <functional>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/models/run/interpreter.hpp>

namespace cuactor::detail::ir {
namespace {

/// A loop whose condition is not data never has to wait. This bounds what it has in the queue.
constexpr std::size_t most_iterations_ahead = 16;

/// Calls `work`, and puts the node's name before what it throws.
void as_node(const Node& node, const std::function<void()>& work) {
  try {
    work();
  } catch (const Exception& thrown) {
    throw Exception(within(describe(node), thrown.error()));
  }
}

}  // namespace

RunValues Interpreter::captures_of(const Graph& subgraph, const Frame& frame) const {
  RunValues captured;
  for (const ValueId id : subgraph.captures) {
    captured[id] = value_in(frame, id);
  }
  return captured;
}

Wait Interpreter::enter_subgraph(Frame& frame) {
  const Node& node = frame.graph->nodes[frame.next];
  if (node.type != "If") {
    return iterate(frame, node);
  }
  const Graph& branch = chosen_branch(node, value_in(frame, node.inputs[0])->host.value());
  frames_.push_back({&branch, captures_of(branch, frame)});
  return std::nullopt;
}

Wait Interpreter::iterate(Frame& frame, const Node& node) {
  if (!frame.loop) {
    std::vector<ValueRef> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId id : node.inputs) {
      inputs.push_back(value_in(frame, id));
    }
    as_node(node, [&] {
      frame.loop.emplace(session_->program(), node, std::move(inputs),
                         captures_of(node.attributes.graph("body"), frame), outstanding_);
    });
    frame.keep_only(frame.before->live_after_node);
  }
  if (Wait wait = fetch(frame.loop->awaited())) {
    return wait;
  }
  if (!frame.loop->goes_on()) {
    as_node(node, [&] { finish_node(frame, frame.loop->results()); });
    return std::nullopt;
  }
  if (iterations_ahead_++ == most_iterations_ahead) {
    outstanding_.add(session_->stream().synchronize());
    return wait_for_device();
  }
  frames_.push_back({&node.attributes.graph("body"), frame.loop->body_values()});
  return std::nullopt;
}

void Interpreter::finish_node(Frame& frame, const std::vector<ValueRef>& results) {
  const Node& node = frame.graph->nodes[frame.next++];
  for (std::size_t index = 0; index < node.outputs.size(); ++index) {
    frame.values[node.outputs[index]] = results[index];
  }
  frame.values.erase(no_value);
  frame.keep_only(frame.before->live_after_node);
  frame.before = nullptr;
  frame.loop.reset();
}

Wait Interpreter::leave_graph() {
  std::vector<ValueRef> outputs;
  for (const ValueId id : frames_.back().graph->outputs) {
    outputs.push_back(value_in(frames_.back(), id));
  }
  frames_.pop_back();
  if (frames_.empty()) {
    return deliver(std::move(outputs));
  }
  if (Frame& outer = frames_.back(); outer.loop) {
    as_node(outer.graph->nodes[outer.next], [&] { outer.loop->advance(outputs); });
  } else {
    finish_node(outer, outputs);
  }
  return std::nullopt;
}

}  // namespace cuactor::detail::ir
