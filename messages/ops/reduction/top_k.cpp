#include <cuactor/base/status.hpp>
#include <cuactor/kernels/top_k/top_k.hpp>
#include <cuactor/messages/ops/reduction/top_k.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>

namespace cuactor::detail {
namespace {

Result<Dims> shape_of_top_k(const Dims& x, const TopKParameters& given) {
  const Result<std::size_t> axis = checked_axis(given.axis, "x", x);
  CUACTOR_TRY(axis);
  if (given.k < 0 || given.k > x[*axis]) {
    return invalid("k is {}, but x has shape {} and axis is {}, so it must be from 0 to {}",
                   given.k, x, given.axis, x[*axis]);
  }
  Dims shape = x;
  shape[*axis] = given.k;
  return shape;
}

Result<void> check_top_k(const Arguments& arguments) {
  const Result<Dims> wanted =
      shape_of_top_k(arguments.tensors[0].shape, arguments.parameters<TopKParameters>());
  CUACTOR_TRY(wanted);
  CUACTOR_TRY(check_shape_is("values", arguments.tensors[1].shape, *wanted));
  return check_shape_is("indices", arguments.tensors[2].shape, *wanted);
}

}  // namespace

const RequestKind top_k_kind{
    .name = "TopK", .check = check_top_k, .kernel = &top_k_kernel, .accepts = dtypes::number};

Result<Dims> top_k_shape(const TensorRef& x, const TopKParameters& parameters) {
  return output_shape_of(top_k_kind, {{"x", x}},
                         [&] { return shape_of_top_k(x.layout.shape, parameters); });
}

}  // namespace cuactor::detail
