#include <algorithm>
#include <iterator>

#include <cuactor/models/operators/elementwise/rows.hpp>
#include <cuactor/models/operators/families.hpp>

namespace cuactor::detail::ir {

std::vector<Operator> elementwise_operators() {
  std::vector<Operator> rows;
  for (const auto part :
       {math::activation_rows, math::binary_rows, math::cast_rows, math::unary_rows}) {
    std::ranges::move(part(), std::back_inserter(rows));
  }
  return rows;
}

}  // namespace cuactor::detail::ir
