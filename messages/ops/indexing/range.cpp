#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/indexing/range.hpp>
#include <cuactor/messages/ops/indexing/range.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor {
namespace detail {
namespace {

std::string range_number_text(const Scalar& value) {
  return value.is_integer() ? fmt::format("{}", value.integer()) : fmt::format("{}", value.real());
}

Result<void> check_range_number(const char* name, const Scalar& value, DType dtype = DType::f64) {
  const double real = value.real();
  if (!std::isfinite(real)) {
    return invalid("{} is {}, but must be finite", name, real);
  }
  const bool is_whole =
      value.is_integer() || (real == std::trunc(real) && real >= -0x1p63 && real < 0x1p63);
  if (!is_whole && !dtypes::floating.contains(dtype)) {
    return invalid("{} is {}, but y holds {}, so it must be an integer", name, real,
                   to_string(dtype));
  }
  return {};
}

/// The distance between two integers, which may be more than an i64 holds.
std::uint64_t unsigned_distance(std::int64_t a, std::int64_t b) {
  return static_cast<std::uint64_t>(std::max(a, b)) - static_cast<std::uint64_t>(std::min(a, b));
}

Result<void> check_range_fits(std::int64_t start, std::int64_t step, const TensorView& y) {
  const auto saturated = [&](std::int64_t value) {
    return visit_number(y.dtype,
                        [&]<class T>() { return convert<std::int64_t>(convert<T>(value)); });
  };
  const std::int64_t end = saturated(step < 0 ? INT64_MIN : INT64_MAX);
  const std::uint64_t most_steps =
      step == 0 ? UINT64_MAX : unsigned_distance(start, end) / unsigned_distance(step, 0);
  if (y.count() > 0 &&
      (saturated(start) != start || static_cast<std::uint64_t>(y.count() - 1) > most_steps)) {
    return invalid("y holds {}, which {} elements from {} in steps of {} do not all fit",
                   to_string(y.dtype), y.count(), start, step);
  }
  return {};
}

Result<void> check_range(const Arguments& arguments) {
  const auto given = arguments.parameters<RangeParameters>();
  const TensorView& y = arguments.tensors[0];
  if (y.rank() != 1) {
    return invalid("y has shape {}, but must have one axis", y.shape);
  }
  CUACTOR_TRY(check_range_number("start", given.start, y.dtype));
  CUACTOR_TRY(check_range_number("step", given.step, y.dtype));
  if (given.has_limit != 0) {
    const Result<std::int64_t> count = range_count(given.start, given.limit, given.step);
    CUACTOR_TRY(count);
    if (*count != y.count()) {
      return invalid("y has {} elements, but there are {} from {} to {} in steps of {}", y.count(),
                     *count, range_number_text(given.start), range_number_text(given.limit),
                     range_number_text(given.step));
    }
  }
  if (dtypes::floating.contains(y.dtype)) {
    return {};
  }
  return check_range_fits(convert_scalar<std::int64_t>(given.start),
                          convert_scalar<std::int64_t>(given.step), y);
}

/// It saturates.
std::int64_t count_of_range(const Scalar& start, const Scalar& limit, const Scalar& step) {
  if (!start.is_integer() || !limit.is_integer() || !step.is_integer()) {
    const double steps = std::ceil((limit.real() - start.real()) / step.real());
    return convert<std::int64_t>(std::max(steps, 0.0));
  }
  if (step.integer() > 0 ? limit.integer() <= start.integer()
                         : limit.integer() >= start.integer()) {
    return 0;
  }
  const std::uint64_t steps = (unsigned_distance(start.integer(), limit.integer()) - 1) /
                              unsigned_distance(step.integer(), 0);
  return static_cast<std::int64_t>(std::min<std::uint64_t>(steps + 1, INT64_MAX));
}

}  // namespace

const RequestKind range_kind{.name = "Range",
                             .check = check_range,
                             .kernel = &range_kernel,
                             .linear = true,
                             .accepts = dtypes::number};

Result<Dims> range_shape(const Scalar& start, const std::optional<Scalar>& limit,
                         const Scalar& step) {
  const Result<std::int64_t> count =
      limit ? range_count(start, *limit, step) : invalid("neither y nor limit is set");
  if (!count) {
    return within(range_kind.name, count.error());
  }
  return Dims{*count};
}

}  // namespace detail

Result<std::int64_t> range_count(const Scalar& start, const Scalar& limit, const Scalar& step) {
  CUACTOR_TRY(detail::check_range_number("start", start));
  CUACTOR_TRY(detail::check_range_number("limit", limit));
  CUACTOR_TRY(detail::check_range_number("step", step));
  if (step.real() == 0) {
    return detail::invalid("step is 0, so the range never reaches its limit");
  }
  const std::int64_t count = detail::count_of_range(start, limit, step);
  if (count == INT64_MAX) {
    return detail::invalid("there are too many elements from {} to {} in steps of {}",
                           detail::range_number_text(start), detail::range_number_text(limit),
                           detail::range_number_text(step));
  }
  return count;
}

}  // namespace cuactor
