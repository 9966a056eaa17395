#pragma once

// The rewrites that remove work which is done more than once. Each is in the file of its name,
// which shows the pattern.

#include <cuactor/models/rewrite/editor.hpp>

namespace cuactor::detail::ir {

void defer_broadcast(Editor& editor, const Node& node);
void fold_constant_sums(Editor& editor, const Node& node);
void merge_duplicates(Editor& editor, const Node& node);

}  // namespace cuactor::detail::ir
