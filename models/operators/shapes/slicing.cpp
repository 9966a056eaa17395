// Operators that take parts of a tensor. The parts are views, unless they run backward.

#include <algorithm>

#include <cuactor/messages/ops/shape/flip.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/shapes/parts.hpp>

namespace cuactor::detail::ir {
namespace {

/// What Slice takes of one axis, in rising order, since a view cannot have a negative stride.
struct SlicedAxis {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::int64_t step = 1;
  bool is_reversed = false;
};

SlicedAxis sliced_axis(std::int64_t start, std::int64_t end, std::int64_t step, std::int64_t size) {
  if (step == 0) {
    reject("a step is 0");
  }
  if (size == 0) {
    return {};
  }
  const auto clamped = [&](std::int64_t index, std::int64_t least, std::int64_t most) {
    return std::clamp(index < 0 ? index + size : index, least, most);
  };
  if (step > 0) {
    const std::int64_t begin = clamped(start, 0, size);
    return {begin, clamped(end, begin, size), step};
  }
  const std::int64_t highest = clamped(start, 0, size - 1);
  const std::int64_t below = clamped(end, -1, highest);
  if (below == highest) {
    return {};
  }
  const std::int64_t stride = -std::max(step, -size);  // INT64_MIN cannot be negated.
  const std::int64_t lowest = highest - ((highest - below - 1) / stride * stride);
  return {lowest, highest + 1, stride, lowest < highest};
}

void check_slice(const Node& node) {
  if (node.inputs.size() < 3 && !(node.attributes.has("starts") && node.attributes.has("ends"))) {
    reject("it must have starts and ends");
  }
}

void lower_slice(OperatorCall& call) {
  const Dims& shape = call.shape(0);
  const std::vector<std::int64_t> starts = attribute_or_input(call, "starts", 1);
  const std::vector<std::int64_t> ends = attribute_or_input(call, "ends", 2);
  const std::vector<std::size_t> axes =
      axes_listed_or_first(attribute_or_input(call, "axes", 3), starts.size(), shape.size());
  const std::vector<std::int64_t> steps = call.has_input(4)
                                              ? call.host_input(4).to_integers()
                                              : std::vector<std::int64_t>(axes.size(), 1);
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size()) {
    reject("it has {} starts, {} ends, {} axes and {} steps, but needs as many of each",
           starts.size(), ends.size(), axes.size(), steps.size());
  }

  AnyTensor part = call.input(0);
  Dims reversed;
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const auto axis = static_cast<std::int64_t>(axes[index]);
    const SlicedAxis taken =
        sliced_axis(starts[index], ends[index], steps[index], shape[axes[index]]);
    part = part.slice(axis, taken.begin, taken.end, taken.step);
    if (taken.is_reversed) {
      reversed.push_back(axis);
    }
  }
  call.set_output(0,
                  reversed.empty() ? part : call.compute(Flip<Any>{.x = part, .axes = reversed}));
}

void check_split(const Node& node) {
  if (node.outputs.empty()) {
    reject("it has no outputs");
  }
  if (const std::int64_t count = node.attributes.integer("num_outputs", std::ssize(node.outputs));
      count != std::ssize(node.outputs)) {
    reject("num_outputs is {}, but it has {} outputs", count, node.outputs.size());
  }
  if (node.attributes.has("num_outputs") && node.inputs.size() > 1) {
    reject("it has both num_outputs and the input split");
  }
}

/// The sizes of Split's outputs, where the node lists none.
std::vector<std::int64_t> equal_part_sizes(const OperatorCall& call, std::int64_t size) {
  const auto count = static_cast<std::int64_t>(call.output_count());
  const std::int64_t each = (size + count - 1) / count;
  const std::int64_t last = size - (each * (count - 1));
  if (last < 0 || (last != each && !call.attributes().has("num_outputs"))) {
    reject("an axis of size {} cannot be split into {} equal parts", size, count);
  }
  std::vector<std::int64_t> sizes(call.output_count(), each);
  sizes.back() = last;
  return sizes;
}

void lower_split(OperatorCall& call) {
  const AnyTensor x = call.input(0);
  const std::size_t axis = axis_in(call.attributes().integer("axis", 0), x.rank());
  const std::int64_t size = x.shape()[axis];
  std::vector<std::int64_t> sizes = attribute_or_input(call, "split", 1);
  if (sizes.empty()) {
    sizes = equal_part_sizes(call, size);
  }
  if (sizes.size() != call.output_count()) {
    reject("split has {} sizes, but there are {} outputs", sizes.size(), call.output_count());
  }
  std::int64_t begin = 0;
  for (std::size_t index = 0; index < sizes.size(); ++index) {
    const bool is_last = index + 1 == sizes.size();
    if (sizes[index] < (is_last ? size - begin : 0) || sizes[index] > size - begin) {
      reject("the sizes in split must be at least 0 and add up to {}, but size {} is {}", size,
             index, sizes[index]);
    }
    call.set_output(index, x.slice(static_cast<std::int64_t>(axis), begin, begin + sizes[index]));
    begin += sizes[index];
  }
}

}  // namespace

std::vector<Operator> slicing_operators() {
  return {
      {.type = "Slice",
       .lower = lower_slice,
       .attributes = "axes ends starts",
       .check = check_slice},
      {.type = "Slice",
       .since = 10,
       .lower = lower_slice,
       .inputs = 5,
       .host_inputs = {1, 2, 3, 4},
       .check = check_slice},
      {.type = "Split",
       .since = 2,
       .lower = lower_split,
       .attributes = "axis split",
       .check = check_split},
      {.type = "Split",
       .since = 13,
       .lower = lower_split,
       .inputs = 2,
       .attributes = "axis",
       .host_inputs = {1},
       .check = check_split},
      {.type = "Split",
       .since = 18,
       .lower = lower_split,
       .inputs = 2,
       .attributes = "axis num_outputs",
       .host_inputs = {1},
       .check = check_split},
  };
}

}  // namespace cuactor::detail::ir
