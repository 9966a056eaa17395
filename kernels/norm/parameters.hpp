#pragma once

#include <cstdint>

namespace cuactor::detail {

/// `frozen_batch` is batch norm by its running statistics.
enum class Norm : std::int64_t { layer, rms, group, instance, batch, frozen_batch };

struct NormParameters {
  Norm norm = Norm::layer;
  /// Zero or one.
  std::int64_t backward = 0;
  /// The trailing axes of a layer or RMS norm.
  std::int64_t axes = 1;
  /// Of a group norm.
  std::int64_t groups = 1;
  double epsilon = 0;
  double momentum = 0;
  /// Zero or one. Of batch norm training and its backward pass.
  std::int64_t persistent = 0;

  /// Whether scale and bias span the trailing axes, rather than the channels.
  [[nodiscard]] bool is_trailing() const { return norm == Norm::layer || norm == Norm::rms; }
  [[nodiscard]] bool spans_batch() const {
    return norm == Norm::batch || norm == Norm::frozen_batch;
  }
};

/// The places of a norm's tensors in its arguments. Those that a request lacks are not present.
struct NormSlot {
  enum : std::uint8_t {
    x,
    scale,
    mean,
    inverse_deviation,
    running_mean,
    running_variance,
    // forward
    y,
    bias,
    residual,
    sum,
    count,
    // backward
    dx = y,
    dy,
    dscale,
    dbias,
  };
};

}  // namespace cuactor::detail
