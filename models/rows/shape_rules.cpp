// Operators that rearrange elements. Many take shapes as arguments, which may hold the batch size.

#include <algorithm>

#include <cuactor/models/operators/shapes/parts.hpp>
#include <cuactor/models/rows/rule_call.hpp>
#include <cuactor/models/rows/rules.hpp>

namespace cuactor::detail::ir::proof {
namespace {

/// The elements keep their order, so the arguments matter only through the output's shape.
void reshape(RuleCall& call) {
  const std::optional<Rows> rows = call.rows(0);
  if (!rows) {
    return call.give_uniform();
  }
  const std::optional<Rows> placed = reshaped_rows(
      *rows, call.shape(0), call.output_shape(Run::single), call.growing_output_axis());
  if (!placed) {
    call.refuse("moves elements from one row to another");
  }
  call.give(*placed);
}

void constant_of_shape(RuleCall& call) {
  call.give({call.growing_output_axis()});
}

void expand(RuleCall& call) {
  const Dims& shape = call.output_shape(Run::single);
  if (const std::optional<Rows> rows = call.rows(0)) {
    call.label(0, labels_for(call.rank(0)));
    call.exempt(1);
    return call.follow({.axis = rows->axis + shape.size() - call.rank(0)});
  }
  if (shape == call.output_shape(Run::batch)) {
    return call.give_uniform();
  }
  // An axis of a uniform input can only grow by broadcasting, so it is constant along that.
  call.give({call.growing_output_axis()});
}

void tile(RuleCall& call) {
  const std::optional<Rows> rows = call.rows(0);
  if (!rows && call.is_uniform(1)) {
    return call.give_uniform();
  }
  const std::size_t axis = call.growing_output_axis();
  if (!rows) {
    const std::int64_t size = call.shape(0)[axis];
    return call.give(size == 1 ? Rows{axis} : Rows{axis, call.output_shape(Run::single)[axis]});
  }
  if (!call.is_uniform(1)) {
    call.refuse("repeats the rows by a number that depends on the batch size");
  }
  call.give(*rows);
}

void concat(RuleCall& call) {
  for (std::size_t index = 0; index < call.node().inputs.size(); ++index) {
    call.label(index, labels_for(call.rank(0), {call.axis(0)}));
  }
  call.follow();
}

void split(RuleCall& call) {
  call.label(0, labels_for(call.rank(0), {call.axis(0)}));
  call.follow();
}

/// The bounds may hold the batch size, as in x[:batch, :length], if they take all the rows.
void slice(RuleCall& call) {
  const std::optional<Rows> rows = call.rows(0);
  const std::vector<std::int64_t> starts = call.figures("starts", 1);
  const std::vector<std::int64_t> ends = call.figures("ends", 2);
  const std::vector<std::int64_t> batch_starts = call.figures("starts", 1, Run::batch);
  const std::vector<std::int64_t> batch_ends = call.figures("ends", 2, Run::batch);
  const std::vector<std::int64_t> steps = call.figures("steps", 4);
  const std::vector<std::size_t> axes =
      axes_listed_or_first(call.figures("axes", 3), starts.size(), call.rank(0));
  const std::string_view varies = "takes a part that depends on the batch size";
  if (batch_starts.size() != starts.size()) {
    call.refuse(varies);
  }
  for (std::size_t index = 0; index < axes.size(); ++index) {
    if (rows && axes[index] == rows->axis) {
      const bool takes_all =
          call.output_shape(Run::single)[rows->axis] == call.shape(0)[rows->axis] &&
          call.output_shape(Run::batch)[rows->axis] == call.count() * call.shape(0)[rows->axis];
      if (!takes_all || (!steps.empty() && steps[index] < 0)) {
        call.refuse(takes_all ? "reverses the batch axis" : "slices the batch axis");
      }
    } else if (batch_starts[index] != starts[index] || batch_ends[index] != ends[index]) {
      call.refuse(varies);
    }
  }
  call.label(0, labels_for(call.rank(0)));
  call.exempt(1);
  call.exempt(2);
  call.follow();
}

void pad(RuleCall& call) {
  const std::vector<std::int64_t> pads = call.figures("pads", 1);
  const std::vector<std::size_t> axes =
      axes_listed_or_first(call.figures("axes", 3), pads.size() / 2, call.rank(0));
  Labels labels = labels_for(call.rank(0));
  for (std::size_t index = 0; index < axes.size(); ++index) {
    if (pads[index] != 0 || pads[axes.size() + index] != 0) {
      labels[axes[index]] = whole;
    }
  }
  call.label(0, labels);
  call.follow();
}

/// An axis can keep its size and still be resampled: with a scale near 1, or by these modes.
void resize(RuleCall& call) {
  const std::optional<Rows> rows = call.rows(0);
  const std::size_t rank = call.rank(0);
  const Attributes& attributes = call.attributes();
  const std::vector<std::size_t> axes =
      axes_listed_or_first(attributes.integers("axes"), rank, rank);
  const std::size_t scales_input = call.node().opset < 11 || call.node().type == "Upsample" ? 1 : 2;
  const std::vector<double> scales =
      call.has_input(scales_input) ? call.elements(scales_input).to_reals() : std::vector<double>{};
  const bool stretches = attributes.text("keep_aspect_ratio_policy", "stretch") == "stretch";
  const bool shifts = attributes.text("coordinate_transformation_mode", "").starts_with("tf_");

  Labels labels = labels_for(rank);
  for (std::size_t index = 0; index < axes.size(); ++index) {
    if (shifts || !stretches || (!scales.empty() && scales[index] != 1)) {
      labels[axes[index]] = whole;
    }
  }
  call.label(0, labels);
  if (stretches) {
    call.exempt(3);  // The sizes are the output's shape.
  }
  call.follow({.axis = rows ? rows->axis : 0});
}

}  // namespace

void add_shape_rules(RuleTable& table) {
  table.add({reshape}, "Flatten Reshape Squeeze Unsqueeze");
  table.add({constant_of_shape}, "ConstantOfShape");
  table.add({expand, "broadcasts along"}, "Expand");
  table.add({tile}, "Tile");
  table.add({concat, "joins tensors along"}, "Concat");
  table.add({split, "splits"}, "Split");
  table.add({slice, "slices"}, "Slice");
  table.add({pad, "pads"}, "Pad");
  table.add({.apply = resize, .verb = "resamples", .is_costly = true}, "Resize Upsample");
}

}  // namespace cuactor::detail::ir::proof
