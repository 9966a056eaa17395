#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "check.hpp"

namespace cuactor::bench::wide {
namespace {

/// Both sides round, PyTorch after each step of what we fuse.
double tolerance_of(DType dtype) {
  switch (dtype) {
    case DType::bf16:
      return 3e-2;
    case DType::f16:
      return 1e-2;
    case DType::f32:
      return 1e-4;
    case DType::f64:
      return 1e-10;
    default:
      return 0;
  }
}

/// The most relative L2 error of the values in a digest, and the most relative error of its norm.
struct Tolerances {
  double values;
  double norm;
};

Tolerances tolerances_for(const Row& row, const Json& digest) {
  if (row.is_random()) {
    // Two draws of a dropout of 0.1 differ by 0.45, and unrelated values by 1.4. But their norms
    // agree, and would be 5% smaller without the dropout.
    return {0.7, 0.02 + (1 / std::sqrt(digest["size"].get<double>()))};
  }
  const DType dtype = dtype_named(digest["dtype"].get<std::string>());
  const double usual =
      is_floating(dtype) ? std::max(tolerance_of(dtype), tolerance_of(dtype_named(row.dtype))) : 0;
  const double tolerance = row.has("tolerance") ? row.number("tolerance") : usual;
  // The norm itself is a sum in f64.
  return {tolerance, std::max(tolerance, tolerance_of(DType::f64))};
}

std::optional<std::string> compare_digests(const Row& row, const Json& ours, const Json& pytorch) {
  if (pytorch["norm"].is_null()) {
    return "is not finite in PyTorch";
  }
  if (ours["size"] != pytorch["size"]) {
    return fmt::format("has {} elements, and PyTorch's {}", ours["size"].dump(),
                       pytorch["size"].dump());
  }
  double error = 0;
  double scale = 0;
  for (std::size_t place = 0; place < ours["values"].size(); ++place) {
    const auto expected = pytorch["values"][place].get<double>();
    error = std::hypot(error, ours["values"][place].get<double>() - expected);
    scale = std::hypot(scale, expected);
  }
  const Tolerances most = tolerances_for(row, ours);
  if (error > most.values * scale) {
    return fmt::format("differs from PyTorch's by {:.2g}, where {:.2g} is allowed", error / scale,
                       most.values);
  }
  const auto norm = ours["norm"].get<double>();
  const auto expected = pytorch["norm"].get<double>();
  if (std::abs(norm - expected) > most.norm * expected) {
    return fmt::format("has the norm {}, and PyTorch's {}", norm, expected);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> check_outputs(const Row& row, const Json& ours, const Json& pytorch) {
  if (!pytorch.is_null() && ours.size() != pytorch.size()) {
    return fmt::format("there are {} outputs, and {} in PyTorch", ours.size(), pytorch.size());
  }
  for (std::size_t output = 0; output < ours.size(); ++output) {
    std::optional<std::string> fault;
    if (ours[output]["norm"].is_null()) {
      fault = "is not finite, or not written everywhere";
    } else if (!pytorch.is_null()) {
      fault = compare_digests(row, ours[output], pytorch[output]);
    }
    if (fault) {
      return fmt::format("output {} {}", output, *fault);
    }
  }
  return std::nullopt;
}

}  // namespace cuactor::bench::wide
