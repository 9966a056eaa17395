#include <cuactor/models/rewrite/rewrites.hpp>

namespace cuactor::detail::ir {

std::vector<std::string_view> rewrite_names() {
  return {};
}

void rewrite(SegmentBuilder& /*builder*/, const std::vector<std::string>& /*disabled*/) {}

}  // namespace cuactor::detail::ir
