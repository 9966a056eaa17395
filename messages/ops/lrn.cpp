#include <cmath>
#include <utility>

#include <cuactor/kernels/lrn/lrn.hpp>
#include <cuactor/messages/ops/lrn.hpp>
#include <cuactor/messages/ops/same_shape.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_lrn(const Arguments& arguments) {
  const auto given = arguments.parameters<LrnParameters>();
  if (const Dims& x = arguments.tensors[0].shape; x.size() < 3) {
    return invalid("x has shape {}, but must be [N, C, ...] with a spatial axis", x);
  }
  if (given.size < 1) {
    return invalid("size is {}, but must be at least 1", given.size);
  }
  for (const auto& [name, value] :
       {std::pair{"coefficient", given.coefficient}, std::pair{"exponent", given.exponent},
        std::pair{"k", given.k}}) {
    if (!std::isfinite(value)) {
      return invalid("{} is {}, but must be finite", name, value);
    }
  }
  return arguments.tensors.size() == 2 ? check_same_shape(arguments, {"x", "y"})
                                       : check_same_shape(arguments, {"x", "dy", "dx"});
}

}  // namespace

const RequestKind lrn_forward_kind{
    .name = "LrnForward", .check = check_lrn, .kernel = &lrn_forward_kernel};
const RequestKind lrn_backward_kind{
    .name = "LrnBackward", .check = check_lrn, .kernel = &lrn_backward_kernel};

}  // namespace cuactor::detail
