// Operators that give the same elements another shape. Only Reshape and Flatten ever copy, where
// they merge axes whose elements are not evenly spaced in memory.

#include <algorithm>

#include <cuactor/messages/ops/shape_checks.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/shapes/parts.hpp>

namespace cuactor::detail::ir {
namespace {

void lower_identity(OperatorCall& call) {
  call.set_output(0, call.input(0));
}

/// Gives each 0 in `wanted` the size of that axis of `from`.
Dims with_copied_sizes(const Dims& wanted, const Dims& from) {
  Dims shape = wanted;
  // The two shapes without the copied axes, which would hide what a -1 stands for if one is empty.
  Dims rest_of_wanted = wanted;
  Dims rest_of_from = from;
  for (std::size_t axis = 0; axis < wanted.size(); ++axis) {
    if (wanted[axis] == 0) {
      if (axis >= from.size()) {
        reject("shape {} copies the size of axis {}, but the input has shape {}", wanted, axis,
               from);
      }
      shape[axis] = from[axis];
      rest_of_wanted[axis] = rest_of_from[axis] = 1;
    }
  }
  const auto open = static_cast<std::size_t>(std::ranges::find(wanted, -1) - wanted.begin());
  if (open < wanted.size() && count_of(from) == 0) {
    rest_of_wanted[open] = 1;
    if (const std::int64_t others = count_of(rest_of_wanted);
        others > 0 && count_of(rest_of_from) % others == 0) {
      shape[open] = count_of(rest_of_from) / others;
    }
  }
  return shape;
}

void lower_reshape(OperatorCall& call) {
  const Dims wanted = to_dims(call.host_input(1).to_integers());
  const Dims shape =
      call.attributes().flag("allowzero") ? wanted : with_copied_sizes(wanted, call.shape(0));
  call.set_output(0, reshaped(call, call.input(0), shape));
}

void lower_flatten(OperatorCall& call) {
  const Dims& shape = call.shape(0);
  const std::int64_t given = call.attributes().integer("axis", 1);
  const std::size_t axis = given == std::ssize(shape) ? shape.size() : axis_in(given, shape.size());
  call.set_output(0,
                  reshaped(call, call.input(0), {count_of(shape, 0, axis), count_of(shape, axis)}));
}

void lower_squeeze(OperatorCall& call) {
  const Dims& from = call.shape(0);
  const std::vector<std::size_t> axes =
      axes_listed_once(attribute_or_input(call, "axes", 1), from.size());
  const bool drops_all = axes.empty() && !call.has_input(1);
  Dims shape;
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    const bool is_dropped = drops_all ? from[axis] == 1 : std::ranges::count(axes, axis) > 0;
    if (!is_dropped) {
      shape.push_back(from[axis]);
    } else if (from[axis] != 1) {
      reject("axis {} of shape {} must have size 1", axis, from);
    }
  }
  call.set_output(0, call.input(0).reshape(shape));
}

void check_unsqueeze(const Node& node) {
  if (node.inputs.size() < 2 && !node.attributes.has("axes")) {
    reject("it has no axes");
  }
}

void lower_unsqueeze(OperatorCall& call) {
  const Dims& from = call.shape(0);
  const std::vector<std::int64_t> given = attribute_or_input(call, "axes", 1);
  Dims shape = to_dims(std::vector<std::int64_t>(from.size() + given.size(), 1));
  const std::vector<std::size_t> axes = axes_listed_once(given, shape.size());
  std::size_t next = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) {
      shape[axis] = from[next++];
    }
  }
  call.set_output(0, call.input(0).reshape(shape));
}

void lower_transpose(OperatorCall& call) {
  Dims order = to_dims(call.attributes().integers("perm"));
  if (order.empty()) {
    for (std::int64_t axis = std::ssize(call.shape(0)); axis-- > 0;) {
      order.push_back(axis);
    }
  }
  call.set_output(0, call.input(0).permute(order));
}

void lower_expand(OperatorCall& call) {
  const Dims wanted = to_dims(call.host_input(1).to_integers());
  const Dims shape = broadcast_shapes("the input", call.shape(0), "the shape", wanted).value();
  call.set_output(0, call.input(0).expand(shape));
}

}  // namespace

std::vector<Operator> view_operators() {
  return {
      {.type = "Expand", .since = 8, .lower = lower_expand, .inputs = 2, .host_inputs = {1}},
      {.type = "Flatten", .since = 9, .lower = lower_flatten, .attributes = "axis"},
      {.type = "Identity", .lower = lower_identity},
      {.type = "Reshape", .since = 5, .lower = lower_reshape, .inputs = 2, .host_inputs = {1}},
      {.type = "Reshape",
       .since = 14,
       .lower = lower_reshape,
       .inputs = 2,
       .attributes = "allowzero",
       .host_inputs = {1}},
      {.type = "Squeeze", .lower = lower_squeeze, .attributes = "axes"},
      {.type = "Squeeze", .since = 13, .lower = lower_squeeze, .inputs = 2, .host_inputs = {1}},
      {.type = "Transpose", .lower = lower_transpose, .attributes = "perm"},
      {.type = "Unsqueeze",
       .lower = lower_unsqueeze,
       .attributes = "axes",
       .check = check_unsqueeze},
      {.type = "Unsqueeze",
       .since = 13,
       .lower = lower_unsqueeze,
       .inputs = 2,
       .host_inputs = {1},
       .check = check_unsqueeze},
  };
}

}  // namespace cuactor::detail::ir
