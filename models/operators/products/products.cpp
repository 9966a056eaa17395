#include <algorithm>
#include <utility>
#include <vector>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/messages/ops/copy.hpp>
#include <cuactor/messages/ops/indexing/gather.hpp>
#include <cuactor/messages/ops/matmul.hpp>
#include <cuactor/models/operators/families.hpp>
#include <cuactor/models/operators/products/products.hpp>

namespace cuactor::detail::ir {
namespace layers {
namespace {

constexpr std::int64_t most_integer_products = std::int64_t{1} << 32;
constexpr std::int64_t integer_products_at_once = std::int64_t{1} << 24;

/// The shape with an axis of size one before its last `trailing` axes.
Dims with_unit_axis(const Dims& shape, std::size_t trailing) {
  std::vector<std::int64_t> sizes(shape.begin(), shape.end());
  sizes.insert(sizes.end() - static_cast<std::ptrdiff_t>(trailing), 1);
  return to_dims(sizes);
}

/// No request multiplies matrices of wide integers, and f64 would round them. So this forms all the
/// products [..., M, K, N] and sums them, for a part of K at a time to bound the memory.
AnyTensor product_of_integers(OperatorCall& call, const AnyTensor& a, const AnyTensor& b) {
  const Dims shape = Matmul<Any>{.a = a, .b = b}.output_shape().value();
  const std::int64_t depth = a.shape()[a.rank() - 1];
  const std::int64_t results = count_of(shape);
  if (depth == 0 || results == 0) {
    return filled_with(call, a.dtype(), shape, 0);
  }
  if (depth > most_integer_products / results) {
    decline("integers of shapes {} and {} need more than {} multiplications", a.shape(), b.shape(),
            most_integer_products);
  }
  const AnyTensor left = a.reshape(with_unit_axis(a.shape(), 0));
  const AnyTensor right = b.reshape(with_unit_axis(b.shape(), 2));
  const std::int64_t step = std::max<std::int64_t>(integer_products_at_once / results, 1);
  AnyTensor sum;
  for (std::int64_t first = 0; first < depth; first += step) {
    const std::int64_t last = std::min(first + step, depth);
    const AnyTensor terms =
        binary(call, BinaryOp::multiply, left.slice(-2, first, last), right.slice(-2, first, last));
    const AnyTensor part = reduced(call, ReduceOp::sum, terms, {-2});
    sum = sum.is_set() ? binary(call, BinaryOp::add, sum, part) : part;
  }
  return sum.select(-2, 0);
}

/// A vector is a row on the left and a column on the right, and the result lacks that axis.
void lower_matmul(OperatorCall& call) {
  const Dims& a = shape_with_rank(call, 0, 1, max_rank);
  const Dims& b = shape_with_rank(call, 1, 1, max_rank);
  AnyTensor y =
      matrix_product(call, a.size() == 1 ? call.input(0).reshape({1, a[0]}) : call.input(0),
                     b.size() == 1 ? call.input(1).reshape({b[0], 1}) : call.input(1));
  if (a.size() == 1) {
    y = y.select(-2, 0);
  }
  call.set_output(0, b.size() == 1 ? y.select(-1, 0) : y);
}

/// alpha a b + beta c, where c broadcasts to the product or is not set.
AnyTensor gemm_of_floats(OperatorCall& call, const AnyTensor& a, const AnyTensor& b,
                         const AnyTensor& c, double alpha, double beta) {
  Matmul<Any> product{.a = a, .b = b, .alpha = alpha};
  const Dims shape = product.output_shape().value();
  const std::int64_t columns = b.shape()[1];
  if (c.is_set()) {
    const bool is_one_row = c.rank() > 0 && c.rank() <= shape.size() &&
                            count_of(c.shape(), 0, c.rank() - 1) == 1 && c.size() == columns;
    if (is_one_row && alpha == beta) {
      product.bias = c.reshape({columns});
    } else {
      product.y = call.compute(Copy<Any>{c.expand(shape)});
      product.beta = beta;
    }
  }
  return call.compute(product, {.format = Format::row_major});
}

AnyTensor gemm_of_integers(OperatorCall& call, const AnyTensor& a, const AnyTensor& b,
                           const AnyTensor& c, double alpha, double beta) {
  if (alpha != 1 || (c.is_set() && beta != 1)) {
    decline("alpha is {} and beta is {}, but integers cannot be scaled", alpha, beta);
  }
  const AnyTensor y = matrix_product(call, a, b);
  return c.is_set() ? binary(call, BinaryOp::add, y, c.expand(y.shape())) : y;
}

void lower_gemm(OperatorCall& call) {
  const Attributes& attributes = call.attributes();
  const bool takes_any_rank = call.opset() >= 29;
  const Dims& shape =
      shape_with_rank(call, 0, takes_any_rank ? 1 : 2, takes_any_rank ? max_rank : 2);
  shape_with_rank(call, 1, 2, 2);
  const bool is_vector = shape.size() == 1;
  AnyTensor a = call.input(0);
  if (is_vector) {
    a = a.reshape({1, shape[0]});
    if (call.has_input(2)) {
      shape_with_rank(call, 2, 0, 1);
    }
  } else if (attributes.flag("transA")) {
    a = transposed(a);
  }
  const AnyTensor b = attributes.flag("transB") ? transposed(call.input(1)) : call.input(1);
  const double beta = attributes.real("beta", 1);
  const AnyTensor c = beta == 0 ? AnyTensor() : call.optional_input(2);
  const auto gemm = dtypes::integer.contains(a.dtype()) ? gemm_of_integers : gemm_of_floats;
  const AnyTensor y = gemm(call, a, b, c, attributes.real("alpha", 1), beta);
  call.set_output(0, is_vector ? y.select(0, 0) : y);
}

/// Gathering a matrix for each token would take far more memory than the weights do. So each token
/// is multiplied with all groups, and the chosen results are gathered.
void lower_grouped_matmul(OperatorCall& call) {
  require_floating(call, {0, 1, 3});
  const std::int64_t tokens = shape_with_rank(call, 0, 2, 2)[0];
  const std::int64_t groups = shape_with_rank(call, 1, 3, 3)[0];
  const std::int64_t choices = shape_with_rank(call, 2, 2, 2)[1];
  const AnyTensor weights =
      call.attributes().flag("transB") ? transposed(call.input(1)) : call.input(1);
  const std::int64_t columns = weights.shape()[2];
  require_shape(call, 2, {tokens, choices});
  require_shape(call, 3, {groups, columns});

  AnyTensor all = matrix_product(call, call.input(0), weights).permute({1, 0, 2});
  if (call.has_input(3)) {
    all = binary(call, BinaryOp::add, all, call.input(3));
  }
  const AnyTensor chosen =
      call.input(2).reshape({tokens, choices, 1}).expand({tokens, choices, columns});
  call.set_output(0, call.compute(GatherElements<Any>{
                         .x = all, .indices = chosen, .status = call.index_status(), .axis = 1}));
}

}  // namespace

AnyTensor matrix_product(OperatorCall& call, const AnyTensor& a, const AnyTensor& b) {
  return dtypes::integer.contains(a.dtype())
             ? product_of_integers(call, a, b)
             : call.compute(Matmul<Any>{.a = a, .b = b}, {.format = Format::row_major});
}

AnyTensor transposed(const AnyTensor& x) {
  Dims order;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    order.push_back(static_cast<std::int64_t>(axis));
  }
  std::swap(order[x.rank() - 2], order[x.rank() - 1]);
  return x.permute(order);
}

}  // namespace layers

std::vector<Operator> products_operators() {
  return {
      {.type = "Det", .since = 11, .lower = layers::lower_det, .limits = "up to 256 rows"},
      {.type = "Einsum",
       .since = 12,
       .lower = layers::lower_einsum,
       .inputs = 64,
       .attributes = "equation",
       .check = layers::check_einsum,
       .limits = "up to 64 operands; with integers, up to 2^32 multiplications"},
      {.type = "Gemm",
       .since = 9,
       .lower = layers::lower_gemm,
       .inputs = 3,
       .attributes = "alpha beta transA transB",
       .limits = "with integers, no scaling and up to 2^32 multiplications"},
      {.type = "GroupedMatMul",
       .since = 29,
       .lower = layers::lower_grouped_matmul,
       .inputs = 4,
       .attributes = "transB",
       .limits = "takes as long as if every token chose all groups"},
      {.type = "MatMul",
       .since = 9,
       .lower = layers::lower_matmul,
       .inputs = 2,
       .limits = "with integers, up to 2^32 multiplications"},
  };
}

}  // namespace cuactor::detail::ir
