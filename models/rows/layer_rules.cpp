// Products, convolutions, attention and recurrent layers.

#include <algorithm>
#include <initializer_list>
#include <utility>

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/products/einsum_equation.hpp>
#include <cuactor/models/rows/rule_call.hpp>
#include <cuactor/models/rows/rules.hpp>

namespace cuactor::detail::ir::proof {
namespace {

void label_axis(RuleCall& call, std::initializer_list<std::size_t> inputs, std::size_t axis) {
  for (const std::size_t index : inputs) {
    call.label(index, only_axis(call.rank(index), axis));
  }
}

/// For an operator whose input 0 is a list of images or signals.
void image_by_image(RuleCall& call) {
  label_axis(call, {0}, 0);
  call.follow();
}

void max_pool(RuleCall& call) {
  if (call.has_output(1)) {
    call.refuse("gives indices that count from the start of the batch");
  }
  image_by_image(call);
}

void grid_sample(RuleCall& call) {
  label_axis(call, {0, 1}, 0);
  call.follow();
}

void affine_grid(RuleCall& call) {
  label_axis(call, {0}, 0);
  call.exempt(1);  // Only the output's shape depends on it.
  call.follow({.axis = 0});
}

/// Those of [..., M, K]. The sum runs over K, and a vector has only that axis.
Labels left_factor(std::size_t rank) {
  return labels_for(rank, {rank - 1});
}

/// Those of [..., K, N].
Labels right_factor(std::size_t rank) {
  return labels_for(rank, {std::max<std::size_t>(rank, 2) - 2});
}

/// Each list is a factor's input, and then those of its scale and zero point.
void label_product(RuleCall& call, std::initializer_list<std::size_t> left,
                   std::initializer_list<std::size_t> right) {
  // A list of scales has one for each row on the left, and for each column on the right.
  for (const std::size_t index : left) {
    const bool is_list = index != *left.begin() && call.rank(index) == 1;
    call.label(index, is_list ? left_factor(2).substr(0, 1) : left_factor(call.rank(index)));
  }
  for (const std::size_t index : right) {
    const bool is_list = index != *right.begin() && call.rank(index) == 1;
    call.label(index, is_list ? right_factor(2).substr(1) : right_factor(call.rank(index)));
  }
  call.follow({.broadcasts = true});
}

void matmul(RuleCall& call) {
  label_product(call, {0, 2}, {1, 3});
}

void quantized_matmul(RuleCall& call) {
  label_product(call, {0, 1, 2}, {3, 4, 5});
}

void gemm(RuleCall& call) {
  const auto stored = [&](Labels labels, std::string_view is_transposed) {
    if (labels.size() > 1 && call.attributes().flag(is_transposed)) {
      std::swap(labels[labels.size() - 2], labels.back());
    }
    return labels;
  };
  call.label(0, stored(left_factor(call.rank(0)), "transA"));
  call.label(1, stored(right_factor(call.rank(1)), "transB"));
  call.label(2, labels_for(call.rank(2)));
  call.follow({.broadcasts = true});
}

void einsum(RuleCall& call) {
  std::vector<std::size_t> ranks;
  ranks.reserve(call.node().inputs.size());
  for (std::size_t index = 0; index < call.node().inputs.size(); ++index) {
    ranks.push_back(call.rank(index));
  }
  const layers::EinsumEquation equation = layers::expand_ellipses(
      layers::parse_einsum(call.attributes().text("equation"), ranks.size()), ranks);
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    call.label(index, equation.inputs[index]);
  }
  call.follow({.broadcasts = true});
}

void attention(RuleCall& call) {
  constexpr std::size_t mask = 3;
  label_axis(call, {0, 1, 2, 4, 5, 6}, 0);
  if (call.rank(mask) == 4) {
    label_axis(call, {mask}, 0);
  }
  call.follow({.broadcasts = true});
}

void rotary_embedding(RuleCall& call) {
  label_axis(call, {0, 3}, 0);
  if (call.rank(1) == 3 && !call.has_input(3)) {
    label_axis(call, {1, 2}, 0);  // Without positions, each row has its own tables.
  }
  call.follow({.broadcasts = true});
}

void recurrent(RuleCall& call) {
  label_axis(call, {0, 5, 6}, call.attributes().flag("layout") ? 0 : 1);  // x and the states
  label_axis(call, {4}, 0);                                               // the lengths
  call.follow();
}

}  // namespace

void add_layer_rules(RuleTable& table) {
  const auto add = [&](void (*apply)(RuleCall&), std::string_view verb, std::string_view types) {
    table.add({apply, verb, true}, types);
  };
  add(image_by_image, "works across",
      "AveragePool Col2Im Conv ConvInteger ConvTranspose DepthToSpace GlobalAveragePool "
      "GlobalLpPool GlobalMaxPool LpPool QLinearConv STFT SpaceToDepth");
  add(image_by_image, "normalizes across", "GroupNormalization InstanceNormalization LRN");
  add(max_pool, "works across", "MaxPool");
  add(grid_sample, "samples across", "GridSample");
  add(affine_grid, "works across", "AffineGrid");
  add(matmul, "sums across", "MatMul MatMulInteger");
  add(quantized_matmul, "sums across", "QLinearMatMul");
  add(gemm, "sums across", "Gemm");
  add(einsum, "sums across", "Einsum");
  add(attention, "attends across", "Attention");
  add(rotary_embedding, "counts positions along", "RotaryEmbedding");
  add(recurrent, "carries its state along", "GRU LSTM RNN");
}

}  // namespace cuactor::detail::ir::proof
