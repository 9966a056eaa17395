#pragma once

// The rewrites that fuse a transformer's parts. Each is in the file of its name, which shows the
// pattern.

#include <cuactor/models/rewrite/editor.hpp>

namespace cuactor::detail::ir {

void fuse_attention(Editor& editor, const Node& node);
void fuse_gated_activation(Editor& editor, const Node& node);
void fuse_gelu(Editor& editor, const Node& node);
void fuse_group_norm(Editor& editor, const Node& node);
void fuse_hard_swish(Editor& editor, const Node& node);
void fuse_layer_norm(Editor& editor, const Node& node);
void fuse_rms_norm(Editor& editor, const Node& node);
void fuse_rotary_embedding(Editor& editor, const Node& node);
void fuse_swish(Editor& editor, const Node& node);

}  // namespace cuactor::detail::ir
