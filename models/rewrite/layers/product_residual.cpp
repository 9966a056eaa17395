// x W + b + r, where r has the product's shape, becomes one request. A Transpose may come before
// the sum, as in ConvNeXt.

#include <optional>

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/rewrite/layers/fusions.hpp>
#include <cuactor/models/rewrite/layers/linear_layer.hpp>
#include <cuactor/models/rewrite/layers/transposed_value.hpp>

namespace cuactor::detail::ir {
namespace {

/// With fewer rows the sum costs little, and `Matmul` has kernels of its own.
constexpr std::int64_t fewest_rows_with_residual = 64;

/// The fused operator is a convolution, which is as fast as a product only on tensor cores.
bool gains_from_residual(const Editor& editor, const LinearLayer& layer) {
  const Dims& x = editor.shape(layer.input());
  const bool has_16_bits = size_of(editor.dtype(layer.input())) == 2;
  return has_16_bits && layer.is_dense() && layer.is_cheap_to_copy() &&
         count_of(x, 0, x.size() - 1) >= fewest_rows_with_residual && x[x.size() - 1] % 8 == 0 &&
         layer.channels() % 8 == 0;
}

}  // namespace

void fuse_product_residual(Editor& editor, const Node& node) {
  if (!is_builtin(node, "Add") || node.inputs[0] == node.inputs[1] ||
      editor.shape(node.inputs[0]) != editor.shape(node.inputs[1])) {
    return;
  }
  for (const ValueId term : node.inputs) {
    const TransposedValue product(editor, term);
    const std::optional<LinearLayer> layer =
        LinearLayer::private_producer(editor, product.source());
    if (layer && gains_from_residual(editor, *layer)) {
      const ValueId fused = editor.add("cuactor.ResidualMatMul",
                                       {layer->input(), layer->matrix(), layer->bias_or_zeros(),
                                        product.undo(other_input(node, term))});
      return editor.replace(node.outputs[0], product.redo(fused));
    }
  }
}

}  // namespace cuactor::detail::ir
