#pragma once

#include <cuactor/models/rewrite/editor.hpp>

namespace cuactor::detail::ir {

/// Makes one step of an elementwise node and those before it, so that their values pass from one to
/// the next inside one kernel.
void join_elementwise_chain(Editor& editor, const Node& node);

}  // namespace cuactor::detail::ir
