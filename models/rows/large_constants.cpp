#include <utility>
#include <vector>

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/rows/large_constants.hpp>
#include <cuactor/models/rows/rules.hpp>

namespace cuactor::detail::ir::proof {

std::optional<HostArray> LargeConstants::elements_of(ValueId id) {
  if (const Value& value = segment_->values[id]; value.known) {
    return value.known;
  }
  const std::optional<std::set<std::size_t>> steps = steps_for(id);
  if (!steps) {
    return std::nullopt;
  }
  for (const std::size_t step : *steps) {
    run(segment_->steps[step]);
  }
  return builder_.segment().values[copy_of(id)].known;
}

std::optional<std::set<std::size_t>> LargeConstants::steps_for(ValueId id) {
  std::set<std::size_t> steps;
  std::set<ValueId> seen;
  std::int64_t cost = spent_;
  for (std::vector<ValueId> pending{id}; !pending.empty();) {
    const ValueId next = pending.back();
    pending.pop_back();
    const Value& value = segment_->values[next];
    if (value.known || copies_.contains(next) || !seen.insert(next).second) {
      continue;
    }
    if (count_of(value.shape) > budget - cost) {
      return std::nullopt;
    }
    cost += count_of(value.shape);
    if (value.initializer != no_value) {
      continue;
    }
    if (value.producer == no_step) {
      return std::nullopt;
    }
    const Step& step = segment_->steps[value.producer];
    if (const Rule* rule = rule_for(step.node);
        !step.node.op->is_pure || (rule != nullptr && rule->is_costly)) {
      return std::nullopt;
    }
    steps.insert(value.producer);
    for (std::size_t index = 0; index < step.reads.size(); ++index) {
      if (step.reads[index]) {
        pending.push_back(step.node.inputs[index]);
      }
    }
  }
  spent_ = cost;
  return steps;
}

void LargeConstants::run(const Step& step) {
  Node node = step.node;
  for (std::size_t index = 0; index < node.inputs.size(); ++index) {
    if (ValueId& input = node.inputs[index]; input != no_value) {
      const Value& value = segment_->values[input];
      input = step.reads[index] || value.known ? copy_of(input)
                                               : builder_.add_value({value.dtype, value.shape});
    }
  }
  const std::vector<ValueId> outputs = builder_.add_node(std::move(node), 0);
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    if (outputs[index] != no_value) {
      copies_[step.node.outputs[index]] = outputs[index];
    }
  }
}

ValueId LargeConstants::copy_of(ValueId id) {
  if (const auto found = copies_.find(id); found != copies_.end()) {
    return found->second;
  }
  Value value = segment_->values[id];
  if (!value.known) {
    const StoredTensor& stored = file_->initializers.at(value.initializer);
    std::vector<std::byte> bytes(stored.bytes.size());
    stored.bytes.read(0, bytes).value();
    value = known_value(HostArray(stored.dtype, stored.shape, std::move(bytes)));
  }
  return copies_[id] = builder_.add_value(std::move(value));
}

}  // namespace cuactor::detail::ir::proof
