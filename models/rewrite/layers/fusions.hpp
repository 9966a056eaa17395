#pragma once

// The rewrites that move work into a convolution, a product or a norm. Each is in the file of its
// name, which shows the pattern.

#include <cuactor/models/rewrite/editor.hpp>

namespace cuactor::detail::ir {

void fold_batch_norm(Editor& editor, const Node& node);
void fold_bias(Editor& editor, const Node& node);
void fold_padding(Editor& editor, const Node& node);
void fold_product_scale(Editor& editor, const Node& node);
void fuse_conv_activation(Editor& editor, const Node& node);
void fuse_conv_residual(Editor& editor, const Node& node);
void fuse_product_activation(Editor& editor, const Node& node);
void fuse_product_residual(Editor& editor, const Node& node);
void join_products(Editor& editor, const Node& node);
/// Its node has two outputs, so it needs the editor's builder too.
void fuse_norm_residual(Editor& editor, SegmentBuilder& builder, const Node& node);

}  // namespace cuactor::detail::ir
