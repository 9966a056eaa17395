#include <cuactor/base/status.hpp>
#include <cuactor/kernels/indexing/non_zero.hpp>
#include <cuactor/messages/ops/indexing/non_zero.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_non_zero(const Arguments& arguments) {
  const Dims& x = arguments.tensors[0].shape;
  const TensorView& coordinates = arguments.tensors[1];
  if (coordinates.present && (coordinates.rank() != 2 || coordinates.shape[0] != std::ssize(x))) {
    return invalid("coordinates has shape {}, but must be [{}, capacity], since x has shape {}",
                   coordinates.shape, x.size(), x);
  }
  if (const TensorView& count = arguments.tensors[2]; count.count() != 1) {
    return invalid("count has shape {}, but must have one element", count.shape);
  }
  return {};
}

}  // namespace

const RequestKind non_zero_kind{.name = "NonZero",
                                .check = check_non_zero,
                                .kernel = &non_zero_kernel,
                                .linear = true,
                                .accepts = dtypes::all};

NonZeroOutputs make_non_zero_outputs(OutputMaker& maker, const TensorRef& x,
                                     Tensor<std::int64_t>& coordinates,
                                     Tensor<std::int64_t>& count) {
  const Result<Dims> shape = shape_of_input("x", x);
  return {maker.make(coordinates, shape ? Dims{std::ssize(*shape), x.layout.count()} : shape,
                     DType::i64),
          maker.make(count, shape ? Dims{} : shape, DType::i64)};
}

}  // namespace cuactor::detail
