#include <algorithm>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/matmul/matmul.hpp>
#include <cuactor/messages/ops/activation_check.hpp>
#include <cuactor/messages/ops/matmul.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>

namespace cuactor::detail {
namespace {

/// The size of the axis that is `place`th from the end, where the last is 1. Missing axes are 1.
std::int64_t from_end(const Dims& shape, std::size_t place) {
  return place <= shape.size() ? shape[shape.size() - place] : 1;
}

bool overflows(const Dims& shape) {
  std::int64_t count = 1;
  return std::ranges::any_of(shape, [&](std::int64_t size) {
    return __builtin_mul_overflow(count, std::max<std::int64_t>(size, 1), &count);
  });
}

Result<void> check_product_dtype(DType a, DType y) {
  const bool may_widen = a == DType::f16 || a == DType::bf16;
  if (y != a && !(may_widen && y == DType::f32)) {
    return invalid("y holds {}, but must hold {}{}, since a holds {}", to_string(y), to_string(a),
                   may_widen ? " or f32" : "", to_string(a));
  }
  return {};
}

Result<Dims> product_shape_for(const RequestKind& kind, const TensorRef& a, const TensorRef& b) {
  return output_shape_of(kind, {{"a", a}, {"b", b}},
                         [&] { return shape_of_product(a.layout.shape, b.layout.shape); });
}

Result<void> check_matmul(const Arguments& arguments) {
  CUACTOR_TRY(check_product_dtype(arguments.tensors[0].dtype, arguments.tensors[2].dtype));
  const Dims& a = arguments.tensors[0].shape;
  const Dims& b = arguments.tensors[1].shape;
  const Dims& y = arguments.tensors[2].shape;
  const TensorView& bias = arguments.tensors[3];
  const Result<Dims> wanted = shape_of_product(a, b);
  CUACTOR_TRY(wanted);
  if (y != *wanted) {
    return invalid("y has shape {}, but the product of {} and {} has {}", y, a, b, *wanted);
  }
  if (bias.present && bias.shape != Dims{from_end(b, 1)}) {
    return invalid("bias has shape {}, but must be [{}], one per column of b", bias.shape,
                   from_end(b, 1));
  }
  return check_activation(arguments.parameters<MatmulParameters>().activation);
}

}  // namespace

Result<Dims> shape_of_product(const Dims& a, const Dims& b) {
  if (a.size() < 2) {
    return invalid("a has shape {}, but must be [..., M, K]", a);
  }
  if (b.size() < 2) {
    return invalid("b has shape {}, but must be [..., K, N]", b);
  }
  if (from_end(a, 1) != from_end(b, 2)) {
    return invalid("a has {} columns, but b has {} rows", from_end(a, 1), from_end(b, 2));
  }
  Dims y;
  for (std::size_t place = std::max(a.size(), b.size()); place > 2; --place) {
    const std::int64_t in_a = from_end(a, place);
    const std::int64_t in_b = from_end(b, place);
    if (in_a != in_b && in_a != 1 && in_b != 1) {
      return invalid("a has shape {} and b has {}, but batch sizes {} and {} do not broadcast", a,
                     b, in_a, in_b);
    }
    y.push_back(in_a == 1 ? in_b : in_a);
  }
  y.push_back(from_end(a, 2));
  y.push_back(from_end(b, 1));
  if (overflows(y)) {
    return invalid("a has shape {} and b has {}, so the size of their product {} overflows", a, b,
                   y);
  }
  return y;
}

const RequestKind matmul_kind{.name = "Matmul",
                              .check = check_matmul,
                              .kernel = &matmul_kernel,
                              .accepts = dtypes::floating | DType::i8};
const RequestKind wide_matmul_kind{.name = "WideMatmul",
                                   .check = check_matmul,
                                   .kernel = &matmul_kernel,
                                   .accepts = {DType::f32, DType::f16, DType::bf16}};

Result<Dims> product_shape(const TensorRef& a, const TensorRef& b) {
  return product_shape_for(matmul_kind, a, b);
}

Result<Dims> wide_product_shape(const TensorRef& a, const TensorRef& b) {
  return product_shape_for(wide_matmul_kind, a, b);
}

}  // namespace cuactor::detail
