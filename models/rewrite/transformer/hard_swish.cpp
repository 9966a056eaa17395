#include <cuactor/models/rewrite/transformer/fusions.hpp>

namespace cuactor::detail::ir {

void fuse_hard_swish(Editor& /*editor*/, const Node& /*node*/) {}

}  // namespace cuactor::detail::ir
