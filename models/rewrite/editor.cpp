#include <algorithm>
#include <array>
#include <iterator>
#include <string>
#include <unordered_set>

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/table.hpp>
#include <cuactor/models/rewrite/editor.hpp>

namespace cuactor::detail::ir {
namespace {

/// The domain and the type in "cuactor.Prefix" or "Add".
std::pair<std::string_view, std::string_view> split_domain(std::string_view name) {
  const std::size_t dot = name.find('.');
  if (dot == std::string_view::npos) {
    return {{}, name};
  }
  return {name.substr(0, dot), name.substr(dot + 1)};
}

/// In the order of the file, each once.
std::vector<std::string> names_of_steps(const Segment& segment, std::vector<std::size_t> steps) {
  std::ranges::sort(steps, {}, [&](std::size_t step) { return segment.steps[step].position; });
  std::vector<std::string> names;
  std::unordered_set<std::string_view> seen;
  for (const std::size_t step : steps) {
    for (const std::string& name : segment.steps[step].node.names) {
      if (seen.insert(name).second) {
        names.push_back(name);
      }
    }
  }
  return names;
}

}  // namespace

bool is_builtin(const Node& node, std::string_view type) {
  const auto [domain, bare] = split_domain(type);
  return node.type == bare && node.domain == domain &&
         node.op == find_operator(domain, bare, node.opset);
}

ValueId input_of(const Node& node, std::size_t index) {
  return index < node.inputs.size() ? node.inputs[index] : no_value;
}

ValueId other_input(const Node& node, ValueId id) {
  if (node.inputs.size() != 2 || (node.inputs[0] != id && node.inputs[1] != id)) {
    return no_value;
  }
  return node.inputs[node.inputs[0] == id ? 1 : 0];
}

Editor::Editor(SegmentBuilder& builder, const RewriteContext& context)
    : builder_(&builder),
      segment_(&builder.segment()),
      context_(&context),
      uses_(segment_->values.size()),
      is_live_(segment_->steps.size()) {
  for (std::size_t index = 0; index < segment_->outputs.size(); ++index) {
    const ValueId output = segment_->outputs[index].in_segment;
    uses_[output].emplace(no_step, index);
    set_live(output, true);
  }
}

std::optional<double> Editor::scalar(ValueId id) const {
  if (id == no_value || !value(id).known || value(id).known->size() != 1) {
    return std::nullopt;
  }
  return value(id).known->to_reals()[0];
}

std::size_t Editor::step_of(ValueId id) const {
  return id == no_value || value(id).is_constant ? no_step : value(id).producer;
}

bool Editor::is_live(std::size_t step) const {
  return step < is_live_.size() && is_live_[step];
}

const Node* Editor::producer(ValueId id) const {
  const std::size_t step = step_of(id);
  return step == no_step ? nullptr : &segment_->steps[step].node;
}

const Node* Editor::producer(ValueId id, std::string_view type) const {
  const Node* node = producer(id);
  return node != nullptr && is_builtin(*node, type) ? node : nullptr;
}

const Node* Editor::origin(ValueId id) const {
  const std::size_t step = id == no_value ? no_step : value(id).producer;
  return step == no_step ? nullptr : &segment_->steps[step].node;
}

const Node* Editor::private_producer(ValueId id, std::string_view type) const {
  return has_one_user(id) ? producer(id, type) : nullptr;
}

std::size_t Editor::use_count(ValueId id) const {
  return id < uses_.size() ? uses_[id].size() : 0;
}

std::vector<const Node*> Editor::users(ValueId id) const {
  std::vector<const Node*> nodes;
  if (use_count(id) > 0) {
    for (const auto& [step, input] : uses_[id]) {
      if (step != no_step && (nodes.empty() || nodes.back() != &segment_->steps[step].node)) {
        nodes.push_back(&segment_->steps[step].node);
      }
    }
  }
  return nodes;
}

const Node* Editor::only_user(ValueId id) const {
  if (use_count(id) == 0) {
    return nullptr;
  }
  const std::size_t step = uses_[id].begin()->first;
  return step != no_step && step == uses_[id].rbegin()->first ? &segment_->steps[step].node
                                                              : nullptr;
}

const Node* Editor::only_user(ValueId id, std::string_view type) const {
  const Node* node = only_user(id);
  return node != nullptr && is_builtin(*node, type) ? node : nullptr;
}

ValueId Editor::add(std::string_view type, std::vector<ValueId> inputs, Attributes attributes) {
  const auto [domain, bare] = split_domain(type);
  const std::int64_t opset = domain.empty() ? newest_opset : 1;
  const Operator* row = find_operator(domain, bare, opset);
  if (row == nullptr || !row->lower || row->counted_axis) {
    decline("a rewrite cannot add the operator {}", type);
  }
  while (!inputs.empty() && inputs.back() == no_value) {
    inputs.pop_back();
  }
  Node node{.type = std::string(bare),
            .domain = std::string(domain),
            .opset = opset,
            .inputs = std::move(inputs),
            .outputs = {0},
            .attributes = std::move(attributes),
            .op = row};
  if (row->check != nullptr) {
    row->check(node);
  }
  return builder_->add_node(std::move(node), 0)[0];
}

ValueId Editor::constant(const HostArray& values) {
  return builder_->add_value(known_value(values));
}

ValueId Editor::integers(std::span<const std::int64_t> figures) {
  return constant(HostArray({std::ssize(figures)}, std::vector(figures.begin(), figures.end())));
}

void Editor::replace(ValueId old, ValueId fresh) {
  replace(std::array{Replacement{old, fresh}});
}

void Editor::replace(std::span<const Replacement> replacements) {
  for (const auto& [old, fresh] : replacements) {
    if (dtype(fresh) != dtype(old) || shape(fresh) != shape(old)) {
      reject("{} {} cannot replace {} {}", to_string(dtype(fresh)), shape(fresh),
             to_string(dtype(old)), shape(old));
    }
  }
  uses_.resize(segment_->values.size());
  is_live_.resize(segment_->steps.size());
  std::vector<std::size_t> born;
  std::vector<std::size_t> ended;
  std::size_t position = SIZE_MAX;
  for (const auto& [old, fresh] : replacements) {
    if (fresh == old || use_count(old) == 0) {
      continue;
    }
    for (const auto& [step, index] : uses_[old]) {
      (step == no_step ? segment_->outputs[index].in_segment
                       : segment_->steps[step].node.inputs[index]) = fresh;
    }
    uses_[fresh].merge(uses_[old]);
    std::ranges::copy(set_live(fresh, true), std::back_inserter(born));
    std::ranges::copy(set_live(old, false), std::back_inserter(ended));
    const std::size_t step = step_of(old);
    position = std::min(position, step == no_step ? 0 : segment_->steps[step].position);
  }
  const std::vector<std::string> names = names_of_steps(*segment_, ended);
  for (const std::size_t index : born) {
    segment_->steps[index].node.names = names;
    segment_->steps[index].position = position;
  }
}

std::vector<std::size_t> Editor::set_live(ValueId id, bool is_needed) {
  std::vector<std::size_t> changed;
  const auto is_unused = [&](ValueId output) { return use_count(output) == 0; };
  const auto visit = [&](ValueId reached) {
    const std::size_t step = step_of(reached);
    if (step != no_step && is_live_[step] != is_needed &&
        (is_needed || std::ranges::all_of(segment_->steps[step].node.outputs, is_unused))) {
      is_live_[step] = is_needed;
      changed.push_back(step);
    }
  };
  visit(id);
  for (std::size_t next = 0; next < changed.size(); ++next) {
    const Step& step = segment_->steps[changed[next]];
    for (std::size_t index = 0; index < step.reads.size(); ++index) {
      if (!step.reads[index]) {
        continue;
      }
      const ValueId input = step.node.inputs[index];
      if (is_needed) {
        uses_[input].emplace(changed[next], index);
      } else {
        uses_[input].erase({changed[next], index});
      }
      visit(input);
    }
  }
  return changed;
}

}  // namespace cuactor::detail::ir
