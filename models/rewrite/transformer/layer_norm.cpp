#include <cuactor/models/rewrite/transformer/fusions.hpp>

namespace cuactor::detail::ir {

void fuse_layer_norm(Editor& /*editor*/, const Node& /*node*/) {}

}  // namespace cuactor::detail::ir
