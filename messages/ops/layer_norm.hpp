#pragma once

#include <cstdint>

#include <cuactor/messages/ops/norm_call.hpp>

namespace cuactor {

/// y = (x - mean) / sqrt(variance + epsilon) * scale + bias, where the mean and the biased variance
/// are taken over the last `axes` axes. Every tensor may have any strides.
template <FloatingOrAny T>
struct LayerNormForward {
  Tensor<T> x{};
  /// Of x's shape. It may be x itself.
  Tensor<T> y{};
  /// Each optional, of the normalised axes' shape.
  Tensor<T> scale{};
  Tensor<T> bias{};
  /// How many trailing axes are normalised together.
  std::int64_t axes = 1;
  double epsilon = 1e-5;
  /// Optional outputs for the backward pass. The second is 1 / sqrt(variance + epsilon).
  Tensor<Statistic<T>> mean{};
  Tensor<Statistic<T>> inverse_deviation{};
  /// Optional, of x's shape. x + residual, rounded to `T`, is normalised in place of x.
  Tensor<T> residual{};
  /// Optional: gets x + residual. Each of y and sum may be x or the residual itself.
  Tensor<T> sum{};

  /// The shape of the saved statistics: x's other axes.
  [[nodiscard]] Result<Dims> statistics_shape() const {
    return detail::norm_statistics_shape(detail::Norm::layer, *this);
  }
};

/// The gradients of `LayerNormForward`. After a fused residual, x is the forward pass's `sum`, and
/// dx is the gradient of both its terms.
template <FloatingOrAny T>
struct LayerNormBackward {
  Tensor<T> x{};
  Tensor<T> dy{};
  /// It may be dy or x itself.
  Tensor<T> dx{};
  /// As the forward pass saved them.
  Tensor<Statistic<T>> mean{};
  Tensor<Statistic<T>> inverse_deviation{};
  /// Optional, as in the forward pass.
  Tensor<T> scale{};
  /// Optional outputs. They are overwritten, not added to.
  Tensor<T> dscale{};
  Tensor<T> dbias{};
  std::int64_t axes = 1;
};

/// y = x / sqrt(mean(x * x) + epsilon) * scale + bias, where the mean is taken over the last `axes`
/// axes. Every tensor may have any strides.
template <FloatingOrAny T>
struct RmsNormForward {
  Tensor<T> x{};
  /// Of x's shape. It may be x itself.
  Tensor<T> y{};
  /// Each optional, of the normalised axes' shape.
  Tensor<T> scale{};
  Tensor<T> bias{};
  /// How many trailing axes are normalised together.
  std::int64_t axes = 1;
  double epsilon = 1e-5;
  /// Optional output for the backward pass: 1 / sqrt(mean(x * x) + epsilon).
  Tensor<Statistic<T>> inverse_deviation{};
  /// As in `LayerNormForward`.
  Tensor<T> residual{};
  Tensor<T> sum{};

  /// The shape of the saved statistics: x's other axes.
  [[nodiscard]] Result<Dims> statistics_shape() const {
    return detail::norm_statistics_shape(detail::Norm::rms, *this);
  }
};

/// The gradients of `RmsNormForward`. A fused residual is treated as in `LayerNormBackward`.
template <FloatingOrAny T>
struct RmsNormBackward {
  Tensor<T> x{};
  Tensor<T> dy{};
  /// It may be dy or x itself.
  Tensor<T> dx{};
  /// As the forward pass saved it.
  Tensor<Statistic<T>> inverse_deviation{};
  /// Optional, as in the forward pass.
  Tensor<T> scale{};
  /// Optional outputs. They are overwritten, not added to.
  Tensor<T> dscale{};
  Tensor<T> dbias{};
  std::int64_t axes = 1;
};

namespace detail {

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, LayerNormForward<T>& request) {
  return submit_norm(queue, Norm::layer, request);
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, LayerNormBackward<T>& request) {
  return submit_norm(queue, Norm::layer, request);
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, RmsNormForward<T>& request) {
  return submit_norm(queue, Norm::rms, request);
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, RmsNormBackward<T>& request) {
  return submit_norm(queue, Norm::rms, request);
}

}  // namespace detail
}  // namespace cuactor
