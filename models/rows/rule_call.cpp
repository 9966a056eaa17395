#include <algorithm>
#include <utility>

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/rows/rule_call.hpp>

namespace cuactor::detail::ir::proof {

Refusal::Refusal(const Node& node, std::string_view deed)
    : std::runtime_error(fmt::format("{} {}", describe(node), deed)) {}

Labels labels_for(std::size_t rank, const std::vector<std::size_t>& whole_axes) {
  Labels labels;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    labels +=
        std::ranges::count(whole_axes, axis) > 0 ? whole : static_cast<char>('a' + rank - axis);
  }
  return labels;
}

Labels only_axis(std::size_t rank, std::size_t axis) {
  Labels labels(rank, whole);
  if (axis < rank) {
    labels[axis] = 'N';
  }
  return labels;
}

RuleCall::RuleCall(TwoRuns& runs, const Node& node, std::string_view verb,
                   std::vector<Fact>& outputs)
    : runs_(&runs),
      node_(&node),
      verb_(verb),
      outputs_(&outputs),
      labels_(node.inputs.size()),
      is_exempt_(node.inputs.size()) {}

bool RuleCall::has_input(std::size_t index) const {
  return index < node_->inputs.size() && node_->inputs[index] != no_value;
}

bool RuleCall::has_output(std::size_t index) const {
  return index < node_->outputs.size() && node_->outputs[index] != no_value;
}

Dims RuleCall::shape(std::size_t index) const {
  return has_input(index) ? runs_->value(fact(index).single).shape : Dims();
}

const Dims& RuleCall::output_shape(Run run) const {
  const Fact& output = (*outputs_)[0];
  return runs_->value(run == Run::batch ? output.batch : output.single).shape;
}

std::size_t RuleCall::axis(std::int64_t if_absent, std::string_view name) const {
  return axis_in(attributes().integer(name, if_absent), rank(0));
}

const std::string& RuleCall::name(std::size_t index) const {
  return runs_->name(node_->inputs[index]);
}

bool RuleCall::is_data(std::size_t index) const {
  return has_input(index) && fact(index).is_data;
}

bool RuleCall::is_uniform(std::size_t index) const {
  return !has_input(index) || fact(index).is_uniform();
}

std::optional<Rows> RuleCall::rows(std::size_t index) {
  if (is_uniform(index)) {
    return std::nullopt;
  }
  Fact& input = fact(index);
  // A large constant is computed only once it meets data, since most serve just for their shapes.
  if (!input.rows && std::ranges::any_of(*outputs_, &Fact::is_data) &&
      !runs_->compare_elements(input)) {
    refuse(fmt::format("uses {}, which is made from the batch size and is too large to check",
                       name(index)));
  }
  if (!input.rows && !input.is_uniform()) {
    refuse(fmt::format("uses {}, which depends on the batch size or on a row's place in the batch",
                       name(index)));
  }
  return input.rows;
}

HostArray RuleCall::elements(std::size_t index, Run run) {
  const std::optional<HostArray> found =
      runs_->constants().elements_of(run == Run::batch ? fact(index).batch : fact(index).single);
  if (!found) {
    refuse(fmt::format("uses {}, which is too large to check", name(index)));
  }
  return *found;
}

std::vector<std::int64_t> RuleCall::figures(std::string_view name, std::size_t index, Run run) {
  return has_input(index) ? elements(index, run).to_integers() : attributes().integers(name);
}

void RuleCall::label(std::size_t index, Labels labels) {
  if (has_input(index)) {
    labels_[index] = std::move(labels);
  }
}

void RuleCall::exempt(std::size_t index) {
  if (has_input(index)) {
    is_exempt_[index] = true;
  }
}

std::optional<RuleCall::Lead> RuleCall::find_lead() {
  std::optional<Lead> lead;
  for (std::size_t index = 0; index < labels_.size(); ++index) {
    const std::optional<Rows> placed = is_exempt_[index] ? std::nullopt : rows(index);
    if (!placed) {
      continue;
    }
    const Labels& labels = labels_[index];
    if (labels.empty()) {
      refuse(fmt::format("applies all of {} to each row, but that has rows too", name(index)));
    }
    const Lead own{labels[placed->axis], shape(index)[placed->axis], placed->inner};
    if (own.letter == whole || std::ranges::count(labels, own.letter) > 1) {
      refuse();
    }
    if (lead && (lead->letter != own.letter || lead->size != own.size ||
                 (lead->inner && own.inner && lead->inner != own.inner))) {
      refuse("combines each row with other rows");
    }
    if (!lead || own.inner) {
      lead = own;
    }
  }
  return lead;
}

void RuleCall::check_uniform_inputs(char letter, bool broadcasts) const {
  for (std::size_t index = 0; index < labels_.size(); ++index) {
    for (std::size_t axis = 0; is_uniform(index) && axis < labels_[index].size(); ++axis) {
      if (labels_[index][axis] == letter && (!broadcasts || shape(index)[axis] != 1)) {
        refuse(
            fmt::format("applies {} to each row according to its place in the batch", name(index)));
      }
    }
  }
}

void RuleCall::follow(const Following& how) {
  const std::optional<Lead> lead = find_lead();
  if (lead) {
    check_uniform_inputs(lead->letter, how.broadcasts);
  }
  for (Fact& output : *outputs_) {
    if (output.batch == no_value) {
      continue;
    }
    if (!lead) {
      make_uniform(output);
      continue;
    }
    const std::size_t along = growing_axis_of(output);
    if (along != how.axis.value_or(along) ||
        runs_->value(output.single).shape[along] != lead->size) {
      refuse();
    }
    output.rows = Rows{along, lead->inner};
  }
}

void RuleCall::make_uniform(Fact& output) const {
  const Value& batch = runs_->value(output.batch);
  const Value& single = runs_->value(output.single);
  if (batch.shape != single.shape || batch.dtype != single.dtype) {
    refuse("gives a result that depends on the batch size");
  }
  output.single = output.batch;
}

void RuleCall::give_uniform() {
  make_uniform((*outputs_)[0]);
}

std::size_t RuleCall::growing_axis_of(const Fact& output) const {
  const Value& batch = runs_->value(output.batch);
  const Value& single = runs_->value(output.single);
  if (batch.shape == single.shape || batch.dtype != single.dtype) {
    refuse();
  }
  const std::optional<std::size_t> found = growing_axis(batch.shape, single.shape, count());
  if (!found) {
    refuse(fmt::format("gives shape {} for {} rows but {} for one, so no axis holds just the rows",
                       batch.shape, count(), single.shape));
  }
  return *found;
}

std::size_t RuleCall::growing_output_axis() const {
  return growing_axis_of((*outputs_)[0]);
}

void RuleCall::refuse(std::string_view deed) const {
  throw Refusal(*node_, deed);
}

void RuleCall::refuse() const {
  refuse(fmt::format("{} the batch axis", verb_));
}

}  // namespace cuactor::detail::ir::proof
