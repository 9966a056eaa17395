#include <cuactor/models/operators/families.hpp>
#include <cuactor/models/operators/vision/rows.hpp>

namespace cuactor::detail::ir {

std::vector<Operator> vision_operators() {
  std::vector<Operator> rows;
  for (const std::vector<Operator>& part : {convolution_rows(), detection_rows(), grid_rows(),
                                            pooling_rows(), resize_rows(), unpooling_rows()}) {
    rows.insert(rows.end(), part.begin(), part.end());
  }
  return rows;
}

}  // namespace cuactor::detail::ir
