#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

#include <cuactor/models/specialize/segment.hpp>

namespace cuactor::detail::ir {
namespace {

/// The inputs of a step whose elements change from run to run.
std::vector<ValueId> varying_inputs(const Segment& segment, const Step& step) {
  std::vector<ValueId> inputs;
  for (std::size_t index = 0; index < step.reads.size(); ++index) {
    if (step.reads[index] && !segment.values[step.node.inputs[index]].is_constant) {
      inputs.push_back(step.node.inputs[index]);
    }
  }
  return inputs;
}

/// Orders the steps that the outputs need, each after those whose outputs it reads.
std::vector<std::size_t> needed_steps(const Segment& segment) {
  std::vector<bool> is_needed(segment.steps.size());
  std::vector<std::size_t> found;
  const auto need = [&](ValueId id) {
    const Value& value = segment.values[id];
    const std::size_t step = value.is_constant ? no_step : value.producer;
    if (step != no_step && !is_needed[step]) {
      is_needed[step] = true;
      found.push_back(step);
    }
    return step;
  };
  for (const Port& port : segment.outputs) {
    need(port.in_segment);
  }

  std::vector<std::vector<std::size_t>> followers(segment.steps.size());
  std::vector<std::size_t> waits_for(segment.steps.size());
  using Entry = std::pair<std::size_t, std::size_t>;  // A position and a step.
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> ready;
  for (std::size_t next = 0; next < found.size(); ++next) {
    const std::size_t step = found[next];
    for (const ValueId input : varying_inputs(segment, segment.steps[step])) {
      if (const std::size_t producer = need(input); producer != no_step) {
        followers[producer].push_back(step);
        ++waits_for[step];
      }
    }
    if (waits_for[step] == 0) {
      ready.emplace(segment.steps[step].position, step);
    }
  }

  std::vector<std::size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top().second);
    ready.pop();
    for (const std::size_t follower : followers[order.back()]) {
      if (--waits_for[follower] == 0) {
        ready.emplace(segment.steps[follower].position, follower);
      }
    }
  }
  return order;
}

}  // namespace

void schedule(Segment& segment) {
  segment.order = needed_steps(segment);
  std::vector<bool> is_read_later(segment.values.size());
  for (const Port& port : segment.outputs) {
    is_read_later[port.in_segment] = true;
  }
  for (auto index = segment.order.rbegin(); index != segment.order.rend(); ++index) {
    Step& step = segment.steps[*index];
    std::vector<ValueId> touched = varying_inputs(segment, step);
    touched.insert(touched.end(), step.node.outputs.begin(), step.node.outputs.end());
    step.last_reads.clear();
    for (const ValueId id : touched) {
      if (id != no_value && !is_read_later[id]) {
        is_read_later[id] = true;
        step.last_reads.push_back(id);
      }
    }
  }
  std::erase_if(segment.inputs, [&](const Port& port) { return !is_read_later[port.in_segment]; });
}

}  // namespace cuactor::detail::ir
