#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/families.hpp>

namespace cuactor::detail::ir {

std::vector<Operator> fused_operators() {
  return {};
}

}  // namespace cuactor::detail::ir
