#include <algorithm>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/matmul/matmul.hpp>
#include <cuactor/messages/ops/activation_check.hpp>
#include <cuactor/messages/ops/matmul.hpp>
#include <cuactor/messages/request/request_kind.hpp>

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

Result<Dims> check_factors(const Dims& a, const Dims& b) {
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

Result<void> check_matmul(const Arguments& arguments) {
  const Dims& a = arguments.tensors[0].shape;
  const Dims& b = arguments.tensors[1].shape;
  const Dims& y = arguments.tensors[2].shape;
  const TensorView& bias = arguments.tensors[3];
  const Result<Dims> wanted = check_factors(a, b);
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

const RequestKind matmul_kind{.name = "Matmul",
                              .check = check_matmul,
                              .kernel = &matmul_kernel,
                              .accepts = dtypes::floating | DType::i8};

Result<Dims> product_shape(const TensorRef& a, const TensorRef& b) {
  const Result<Dims> y = [&]() -> Result<Dims> {
    CUACTOR_TRY(check_usable("a", a));
    CUACTOR_TRY(check_usable("b", b));
    return check_factors(a.layout.shape, b.layout.shape);
  }();
  return y ? y : within(matmul_kind.name, y.error());
}

}  // namespace cuactor::detail
