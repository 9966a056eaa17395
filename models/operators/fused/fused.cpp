#include <cuactor/models/operators/families.hpp>
#include <cuactor/models/operators/fused/rows.hpp>

namespace cuactor::detail::ir {

std::vector<Operator> fused_operators() {
  std::vector<Operator> rows = fused_layer_rows();
  rows.push_back(border_cast_row());
  rows.push_back(gated_activation_row());
  rows.push_back(chain_row());
  rows.push_back(join_row());
  return rows;
}

}  // namespace cuactor::detail::ir
