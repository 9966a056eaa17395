#include <cmath>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/random/random_fill.hpp>
#include <cuactor/messages/ops/random/random_fill.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_random_number(const char* name, double value, DType dtype) {
  if (!std::isfinite(
          visit_floating(dtype, [&]<class T>() { return convert<double>(convert<T>(value)); }))) {
    return invalid("{} is {}, but must be finite in {}", name, value, to_string(dtype));
  }
  return {};
}

Result<void> check_random_fill(const Arguments& arguments) {
  const auto given = arguments.parameters<RandomFillParameters>();
  const TensorView& y = arguments.tensors[0];
  if (!given.shape.empty() && given.shape != y.shape) {
    return invalid("shape is {}, but y has shape {}", given.shape, y.shape);
  }
  switch (given.distribution) {
    case Distribution::uniform:
      CUACTOR_TRY(check_random_number("low", given.low, y.dtype));
      CUACTOR_TRY(check_random_number("high", given.high, y.dtype));
      if (given.low > given.high) {
        return invalid("low is {}, but must not be above high, which is {}", given.low, given.high);
      }
      return check_random_number("high - low", given.high - given.low,
                                 y.dtype == DType::f64 ? DType::f64 : DType::f32);
    case Distribution::normal:
      if (given.deviation < 0) {
        return invalid("deviation is {}, but must not be negative", given.deviation);
      }
      CUACTOR_TRY(check_random_number("mean", given.mean, y.dtype));
      return check_random_number("deviation", given.deviation, y.dtype);
  }
  return invalid("distribution is {}, which is no Distribution",
                 static_cast<std::int64_t>(given.distribution));
}

}  // namespace

const RequestKind random_fill_kind{.name = "RandomFill",
                                   .check = check_random_fill,
                                   .kernel = &random_fill_kernel,
                                   .linear = true,
                                   .draws = true};

}  // namespace cuactor::detail
