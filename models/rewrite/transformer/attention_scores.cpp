#include <algorithm>
#include <limits>

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/rewrite/transformer/attention_scores.hpp>
#include <cuactor/models/rewrite/transformer/parts.hpp>

namespace cuactor::detail::ir {
namespace {

/// In f32, any score plus a number this low is that number.
constexpr double absorbing_bias = -1e30;
/// A key with this score gets no weight beside any key that is not masked.
constexpr double negligible_score = -1e9;

/// The inputs of a node that may hold the scores, if it is a `ScoreStep`.
std::vector<ValueId> score_inputs(const Editor& editor, const Node& node) {
  if (const std::optional<ScaledValue> scaling = as_scaling(editor, node)) {
    return {scaling->x};
  }
  if (regroups_matrices(editor, node) || is_builtin(node, "Cast")) {
    return {node.inputs[0]};
  }
  if (!is_builtin(node, "Add") && !is_builtin(node, "Where")) {
    return {};
  }
  std::vector<ValueId> inputs(node.inputs.end() - 2, node.inputs.end());
  std::erase_if(inputs,
                [&](ValueId id) { return editor.shape(id) != editor.shape(node.outputs[0]); });
  return inputs;
}

bool find_product(const Editor& editor, ValueId scores, int length, ScorePath& path) {
  const Node* node = editor.producer(scores);
  if (node == nullptr || editor.use_count(scores) != 1 || length > longest_attention_chain) {
    return false;
  }
  if (is_builtin(*node, "MatMul")) {
    path.product = node;
    return true;
  }
  for (const ValueId input : score_inputs(editor, *node)) {
    if (find_product(editor, input, length + 1, path)) {
      path.steps.push_back({node, input});
      return true;
    }
  }
  return false;
}

bool masks_scores(const ScoreStep& step) {
  return is_builtin(*step.node, "Add") || is_builtin(*step.node, "Where");
}

/// A mask is smallest in the shape in which the file applies it, so one of four axes is preferred.
Dims frame_of_scores(const Editor& editor, const ScorePath& path) {
  const Dims shape = padded_to_rank(editor.shape(path.product->outputs[0]), 4);
  for (const ScoreStep& step : path.steps) {
    if (masks_scores(step) && editor.shape(step.scores).size() == 4) {
      return editor.shape(step.scores);
    }
  }
  const std::size_t heads = shape.size() - 3;
  return {count_of(shape, 0, heads), shape[heads], shape[heads + 1], shape[heads + 2]};
}

/// The bias that stands for a `Where` which puts a number in the place of scores.
///
/// A row that is wholly filled with a finite number weighs all keys alike. A bias does that only if
/// the scores vanish in the sum, so it must be far lower than they are, which f16 cannot be.
double bias_for_fill(std::optional<double> fill, DType dtype, bool is_only_mask) {
  if (fill == -std::numeric_limits<double>::infinity() ||
      (fill && *fill <= absorbing_bias && dtype != DType::f16)) {
    return *fill;
  }
  if (!fill || !(*fill <= negligible_score) || !is_only_mask || dtype == DType::f16) {
    decline("the Where does more than mask keys");
  }
  return absorbing_bias;
}

}  // namespace

bool regroups_matrices(const Editor& editor, const Node& node) {
  if (!only_reshapes(node)) {
    return false;
  }
  const Dims& from = editor.shape(node.inputs[0]);
  const Dims& to = editor.shape(node.outputs[0]);
  return from.size() >= 2 && to.size() >= 2 && with_matrices_of(from, to) == from;
}

Dims with_matrices_of(Dims shape, const Dims& matrices) {
  shape[shape.size() - 2] = matrices[matrices.size() - 2];
  shape[shape.size() - 1] = matrices[matrices.size() - 1];
  return shape;
}

ValueId add_in_frame(Editor& editor, ValueId x, const Dims& shape, const Dims& frame) {
  const Dims own = padded_to_rank(editor.shape(x), 4);
  if (padded_to_rank(shape, 4) == frame) {
    return add_reshape(editor, x, own);
  }
  if (count_of(own, 0, own.size() - 2) == 1) {
    return add_reshape(editor, x, with_matrices_of({1, 1, 1, 1}, own));
  }
  return add_reshape(editor, add_expand(editor, x, with_matrices_of(shape, own)),
                     with_matrices_of(frame, own));
}

std::optional<ScorePath> path_of_scores(const Editor& editor, ValueId scores) {
  ScorePath path;
  if (!find_product(editor, scores, 0, path) || editor.shape(path.product->inputs[0]).size() < 2 ||
      editor.shape(path.product->inputs[1]).size() < 2) {
    return std::nullopt;
  }
  const DType dtype = editor.dtype(path.product->outputs[0]);
  for (const ScoreStep& step : path.steps) {
    // Scores may be cast to a wider dtype, but the bias has that of q.
    const DType now = editor.dtype(step.node->outputs[0]);
    if (masks_scores(step) ? now != dtype : !fits_exactly(dtype, now)) {
      return std::nullopt;
    }
  }
  path.frame = frame_of_scores(editor, path);
  return path;
}

ScoreTerms terms_of_scores(Editor& editor, const ScorePath& path) {
  const bool has_one_mask = std::ranges::count_if(path.steps, masks_scores) == 1;
  ScoreTerms terms;
  for (const ScoreStep& step : path.steps) {
    const Node& node = *step.node;
    const auto in_frame = [&](ValueId mask) {
      return add_in_frame(editor, mask, editor.shape(step.scores), path.frame);
    };
    if (const std::optional<ScaledValue> scaling = as_scaling(editor, node)) {
      terms.scale *= scaling->factor;
      if (terms.bias != no_value) {
        if (!(scaling->factor >= 1e-3)) {
          decline("a mask is scaled to where it may mask no longer");
        }
        terms.bias =
            editor.add("Mul", {terms.bias, add_number(editor, scaling->factor, terms.bias)});
      }
    } else if (is_builtin(node, "Add")) {
      const ValueId mask = in_frame(other_input(node, step.scores));
      terms.bias = terms.bias == no_value ? mask : editor.add("Add", {terms.bias, mask});
    } else if (is_builtin(node, "Where")) {
      const bool keeps_where_true = node.inputs[1] == step.scores;
      const double fill = bias_for_fill(editor.scalar(node.inputs[keeps_where_true ? 2 : 1]),
                                        editor.dtype(step.scores), has_one_mask);
      const ValueId hidden = add_number(editor, fill, step.scores);
      const ValueId kept = terms.bias == no_value ? add_number(editor, 0, step.scores) : terms.bias;
      terms.bias = editor.add("Where", {in_frame(node.inputs[0]), keeps_where_true ? kept : hidden,
                                        keeps_where_true ? hidden : kept});
    }
  }
  return terms;
}

}  // namespace cuactor::detail::ir
