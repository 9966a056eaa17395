// Conv(Pad(x)), where the Pad adds zeros to spatial axes, becomes a Conv with more padding.

#include <algorithm>
#include <cstdint>
#include <vector>

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/vision/sliding_window.hpp>
#include <cuactor/models/rewrite/layers/fusions.hpp>

namespace cuactor::detail::ir {
namespace {

bool pads_with_zeros(const Editor& editor, const Node& pad) {
  const ValueId value = input_of(pad, 2);
  return pad.attributes.text("mode", "constant") == "constant" &&
         (value == no_value ? pad.attributes.real("value", 0) == 0 : editor.scalar(value) == 0.0);
}

/// What a Pad adds before each axis, and then what it adds after each.
std::vector<std::int64_t> amounts_padded_by(const Editor& editor, const Node& pad) {
  std::vector<std::int64_t> listed = input_of(pad, 1) == no_value
                                         ? pad.attributes.integers("pads")
                                         : editor.value(pad.inputs[1]).known->to_integers();
  if (input_of(pad, 3) == no_value) {
    return listed;
  }
  const std::size_t rank = editor.shape(pad.inputs[0]).size();
  const std::vector<std::int64_t> axes = editor.value(pad.inputs[3]).known->to_integers();
  std::vector<std::int64_t> amounts(2 * rank);
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const std::size_t axis = axis_in(axes[index], rank);
    amounts[axis] = listed[index];
    amounts[rank + axis] = listed[axes.size() + index];
  }
  return amounts;
}

}  // namespace

void fold_padding(Editor& editor, const Node& node) {
  const Node* pad =
      is_builtin(node, "Conv") ? editor.private_producer(node.inputs[0], "Pad") : nullptr;
  if (pad == nullptr || !pads_with_zeros(editor, *pad) || editor.use_count(node.inputs[0]) != 1) {
    return;
  }
  const Dims& padded = editor.shape(node.inputs[0]);
  const std::size_t rank = padded.size();
  const std::vector<std::int64_t> amounts = amounts_padded_by(editor, *pad);
  if (std::ranges::min(amounts) < 0 || amounts[0] != 0 || amounts[1] != 0 || amounts[rank] != 0 ||
      amounts[rank + 1] != 0) {
    return;
  }

  // This settles what `auto_pad` means for the padded input.
  const Window window =
      window_over(padded, node.attributes, spatial_sizes(editor.shape(node.inputs[1])));
  const std::size_t spatial = rank - 2;
  std::vector<std::int64_t> pads(2 * spatial);
  for (std::size_t axis = 0; axis < spatial; ++axis) {
    pads[axis] = window.before[axis] + amounts[2 + axis];
    pads[spatial + axis] = window.after[axis] + amounts[rank + 2 + axis];
  }
  Attributes attributes = node.attributes;
  attributes.set("auto_pad", "NOTSET");
  attributes.set("pads", pads);
  editor.replace(
      node.outputs[0],
      editor.add("Conv", {pad->inputs[0], node.inputs[1], input_of(node, 2)}, attributes));
}

}  // namespace cuactor::detail::ir
