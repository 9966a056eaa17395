#include <algorithm>
#include <utility>

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/run/iterations.hpp>

namespace cuactor::detail::ir {
namespace {

/// One value of a `Scan`'s lists, which are all zeros if they are absent.
std::int64_t scan_setting(const std::vector<std::int64_t>& list, std::size_t index) {
  return list.empty() ? 0 : list[index];
}

void check_single(const RunValue& value, const char* name, DType dtype) {
  if (value.dtype != dtype || count_of(value.shape) != 1) {
    reject("{} is {} {}, but must be one {}", name, to_string(value.dtype), value.shape,
           to_string(dtype));
  }
}

ValueRef integer_on_host(std::int64_t number) {
  return value_on_host(HostArray({}, std::vector{number}));
}

}  // namespace

Iterations::Iterations(Program& program, const Node& node, std::vector<ValueRef> inputs,
                       RunValues captured, Outstanding& outstanding)
    : program_(&program),
      node_(&node),
      body_(&node.attributes.graph("body")),
      captured_(std::move(captured)),
      outstanding_(&outstanding) {
  if (node.type == "Loop") {
    start_loop(std::move(inputs));
  } else {
    start_scan(std::move(inputs));
  }
  for (ValueRef& value : carried_) {
    value = with_known(value, false);
  }
}

void Iterations::start_loop(std::vector<ValueRef> inputs) {
  inputs.resize(std::max<std::size_t>(inputs.size(), 2));
  limit_ = inputs[0];
  if (limit_) {
    check_single(*limit_, "the trip count", DType::i64);
  }
  heeds_condition_ = inputs[1] != nullptr;
  condition_ = heeds_condition_ ? with_known(inputs[1], false)
                                : value_on_host(HostArray({}, std::vector{Boolean(true)}));
  check_single(*condition_, "the condition", dtype_of<Boolean>);
  carried_.assign(inputs.begin() + 2, inputs.end());
  scan_outputs_.assign(body_->outputs.size() - 1 - carried_.size(), {0, false, std::nullopt});
}

void Iterations::start_scan(std::vector<ValueRef> inputs) {
  const Attributes& attributes = node_->attributes;
  carried_.assign(inputs.begin(), inputs.end() - attributes.integer("num_scan_inputs"));
  std::vector<std::int64_t> axes = attributes.integers("scan_input_axes");
  std::vector<std::int64_t> directions = attributes.integers("scan_input_directions");
  std::int64_t length = 0;
  for (std::size_t index = 0; carried_.size() + index < inputs.size(); ++index) {
    const ValueRef& value = inputs[carried_.size() + index];
    const std::size_t axis = axis_in(scan_setting(axes, index), value->shape.size());
    if (index > 0 && value->shape[axis] != length) {
      reject("scan input {} has length {}, but the first has {}", index, value->shape[axis],
             length);
    }
    length = value->shape[axis];
    scan_inputs_.push_back({value, axis, scan_setting(directions, index) != 0});
  }
  limit_ = integer_on_host(length);
  axes = attributes.integers("scan_output_axes");
  directions = attributes.integers("scan_output_directions");
  for (std::size_t index = 0; carried_.size() + index < body_->outputs.size(); ++index) {
    scan_outputs_.emplace_back(scan_setting(axes, index), scan_setting(directions, index) != 0,
                               length);
  }
}

std::vector<ValueRef> Iterations::awaited() const {
  std::vector<ValueRef> values{limit_, heeds_condition_ ? condition_ : nullptr};
  std::erase(values, nullptr);
  return values;
}

bool Iterations::goes_on() const {
  return (!limit_ || done_ < limit_->host->to_integers()[0]) &&
         (!heeds_condition_ || condition_->host->to_integers()[0] != 0);
}

ValueRef Iterations::next_element(const ScanInput& input) const {
  const Dims& shape = input.value->shape;
  const std::int64_t length = shape[input.axis];
  if (length > 0) {
    return value_on_device(on_device(program_->stream(), *input.value)
                               .select(static_cast<std::int64_t>(input.axis),
                                       input.is_reversed ? length - 1 - done_ : done_));
  }
  // There is none, but `foresee` needs its shape.
  auto element = std::make_shared<RunValue>(RunValue{input.value->dtype});
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis != input.axis) {
      element->shape.push_back(shape[axis]);
    }
  }
  return element;
}

RunValues Iterations::body_values() const {
  RunValues values = captured_;
  auto input = body_->inputs.begin();
  if (condition_) {
    values[*input++] = integer_on_host(done_);
    values[*input++] = condition_;
  }
  for (const ValueRef& value : carried_) {
    values[*input++] = value;
  }
  for (const ScanInput& scanned : scan_inputs_) {
    values[*input++] = next_element(scanned);
  }
  return values;
}

bool Iterations::is_wanted(std::size_t scan_output) const {
  const std::size_t index = carried_.size() + scan_output;
  return index < node_->outputs.size() && node_->outputs[index] != no_value;
}

void Iterations::advance(const std::vector<ValueRef>& outputs) {
  auto output = outputs.begin();
  if (condition_) {
    condition_ = with_known(*output++, false);
    check_single(*condition_, "the body's condition", dtype_of<Boolean>);
  }
  for (ValueRef& value : carried_) {
    if ((*output)->dtype != value->dtype) {
      reject("the body turns a carried value of {} into {}", to_string(value->dtype),
             to_string((*output)->dtype));
    }
    value = with_known(*output++, false);
  }
  for (std::size_t index = 0; index < scan_outputs_.size(); ++index, ++output) {
    if (is_wanted(index)) {
      scan_outputs_[index].append(program_->stream(), **output, *outstanding_);
    }
  }
  ++done_;
}

// What the first iteration would have given, as far as its shapes tell.
std::optional<Value> Iterations::foresee(ValueId output) const {
  if (const auto stored = program_->file().initializers.find(output);
      stored != program_->file().initializers.end()) {
    return Value{stored->second.dtype, stored->second.shape};
  }
  const RunValues values = body_values();
  const Result<SegmentRef> cached =
      guarded([&] { return Result<SegmentRef>(program_->segment(*body_, 0, values)); });
  if (cached) {
    const Segment& segment = (*cached)->segment;
    if (const auto port = std::ranges::find(segment.outputs, output, &Port::in_file);
        port != segment.outputs.end()) {
      return segment.values[port->in_segment];
    }
    if ((*cached)->passed_through.contains(output)) {
      output = (*cached)->passed_through.at(output);
    }
  }
  const auto given = values.find(output);
  return given == values.end() ? std::nullopt
                               : std::optional(Value{given->second->dtype, given->second->shape});
}

ValueRef Iterations::without_iterations(std::size_t scan_output) const {
  const std::size_t index = body_->outputs.size() - scan_outputs_.size() + scan_output;
  if (const std::optional<Value> element = foresee(body_->outputs[index])) {
    return scan_outputs_[scan_output].empty_result(element->dtype, element->shape);
  }
  const std::optional<TensorInfo>& declared = body_->declared_outputs.at(index);
  if (!declared) {
    decline("it has no iteration, and the file does not give the type of scan output {}",
            scan_output);
  }
  std::vector<std::int64_t> sizes;
  for (const Axis& axis : declared->axes.value_or(std::vector<Axis>{})) {
    sizes.push_back(axis.size.value_or(0));
  }
  return scan_outputs_[scan_output].empty_result(declared->dtype, to_dims(sizes));
}

std::vector<ValueRef> Iterations::results() const {
  std::vector<ValueRef> values = carried_;
  for (std::size_t index = 0; index < scan_outputs_.size(); ++index) {
    if (!is_wanted(index)) {
      values.emplace_back();
    } else {
      values.push_back(done_ == 0 ? without_iterations(index) : scan_outputs_[index].result());
    }
  }
  return values;
}

}  // namespace cuactor::detail::ir
