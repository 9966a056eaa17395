#include <cuactor/base/status.hpp>
#include <cuactor/kernels/elementwise/elementwise.hpp>
#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_arithmetic(const Arguments& arguments) {
  const Dims& a = arguments.tensors[0].shape;
  const Dims& b = arguments.tensors[1].shape;
  const Result<Dims> wanted = broadcast_shapes("a", a, "b", b);
  CUACTOR_TRY(wanted);
  if (const Dims& y = arguments.tensors[2].shape; y != *wanted) {
    return invalid("y has shape {}, but {} and {} broadcast to {}", y, a, b, *wanted);
  }
  return {};
}

}  // namespace

const RequestKind add_kind{
    .name = "Add", .check = check_arithmetic, .kernel = &arithmetic_kernel, .linear = true};
const RequestKind multiply_kind{
    .name = "Multiply", .check = check_arithmetic, .kernel = &arithmetic_kernel, .linear = true};

Result<Dims> broadcast_shape(const RequestKind& kind, const TensorRef& a, const TensorRef& b) {
  return output_shape_of(kind, {{"a", a}, {"b", b}}, [&] {
    return broadcast_shapes("a", a.layout.shape, "b", b.layout.shape);
  });
}

}  // namespace cuactor::detail
