#include <cuactor/kernels/indexing/triangle.hpp>
#include <cuactor/messages/ops/indexing/triangle.hpp>
#include <cuactor/messages/ops/same_shape.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_triangle(const Arguments& arguments) {
  if (const Dims& x = arguments.tensors[0].shape; x.size() < 2) {
    return invalid("x has shape {}, but must be [..., rows, columns]", x);
  }
  return check_same_shape(arguments, {"x", "y"});
}

}  // namespace

const RequestKind triangle_kind{.name = "Triangle",
                                .check = check_triangle,
                                .kernel = &triangle_kernel,
                                .linear = true,
                                .accepts = dtypes::all};

}  // namespace cuactor::detail
