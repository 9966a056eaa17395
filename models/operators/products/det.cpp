// Determinants by Gaussian elimination with partial pivoting, of all matrices of a batch at once.

#include <span>

#include <cuactor/messages/ops/indexing/gather.hpp>
#include <cuactor/messages/ops/indexing/range.hpp>
#include <cuactor/messages/ops/reduction/arg_extreme.hpp>
#include <cuactor/models/operators/products/products.hpp>

namespace cuactor::detail::ir::layers {
namespace {

/// Each row takes over a dozen requests.
constexpr std::int64_t most_det_rows = 256;

/// Replaces `a`, which is [batch, n, n], by what is left without the first column and the pivot's
/// row. Gives the factor by which the determinant was larger before, as [batch, 1, 1].
AnyTensor eliminate_column(OperatorCall& call, AnyTensor& a) {
  const std::int64_t n = a.shape()[1];
  const AnyTensor chosen = call.compute(
      ArgMax<Any>{.x = unary(call, UnaryOp::abs, a.slice(2, 0, 1)), .axis = 1, .keep_axis = true});
  const AnyTensor row =
      call.compute(GatherElements<Any>{.x = a,
                                       .indices = chosen.expand({a.shape()[0], 1, n}),
                                       .status = call.index_status(),
                                       .axis = 1});
  const AnyTensor pivot = row.slice(2, 0, 1);

  // The first row moves to the place of the pivot's.
  const AnyTensor places = call.compute(Range<Any>{.start = 1, .limit = n}).reshape({n - 1, 1});
  const AnyTensor others = where(call, compare(call, CompareOp::equal, places, chosen),
                                 a.slice(1, 0, 1), a.slice(1, 1, n));
  // If the pivot is zero, so is its whole column, and any divisor will do.
  const AnyTensor divisor = where(call, compare(call, CompareOp::equal, pivot, 0), 1, pivot);
  const AnyTensor multiples = binary(call, BinaryOp::divide, others.slice(2, 0, 1), divisor);
  a = binary(call, BinaryOp::subtract, others.slice(2, 1, n),
             binary(call, BinaryOp::multiply, multiples, row.slice(2, 1, n)));
  return where(call, compare(call, CompareOp::equal, chosen, 0), pivot,
               unary(call, UnaryOp::negate, pivot));
}

}  // namespace

void lower_det(OperatorCall& call) {
  require_floating(call, {0});
  const Dims& shape = shape_with_rank(call, 0, 2, max_rank);
  const Dims batch(std::span(shape.begin(), shape.end() - 2));
  const std::int64_t rows = shape[batch.size()];
  if (shape[batch.size() + 1] != rows) {
    reject("the input has shape {}, but its matrices must be square", shape);
  }
  if (rows > most_det_rows) {
    decline("its matrices have {} rows, but it takes at most {}", rows, most_det_rows);
  }
  // In f64, so that a partial product of the pivots does not overflow where the whole would fit.
  AnyTensor a =
      reshaped(call, as_dtype(call, call.input(0), DType::f64), {count_of(batch), rows, rows});
  AnyTensor product = filled_with(call, DType::f64, {count_of(batch), 1, 1}, 1);
  for (std::int64_t row = 0; row < rows; ++row) {
    product = binary(call, BinaryOp::multiply, product, eliminate_column(call, a));
  }
  call.set_output(0, reshaped(call, as_dtype(call, product, call.dtype(0)), batch));
}

}  // namespace cuactor::detail::ir::layers
