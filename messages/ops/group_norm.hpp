#pragma once

#include <cstdint>

#include <cuactor/messages/ops/norm_call.hpp>

namespace cuactor {

/// y = (x - mean) / sqrt(variance + epsilon) * scale + bias, where the mean and the biased variance
/// are taken over each group of C / groups neighbouring channels of each sample.
template <FloatingOrAny T>
struct GroupNormForward {
  /// [N, C, ...], whatever its layout in memory.
  Tensor<T> x{};
  /// Of x's shape. It may be x itself.
  Tensor<T> y{};
  /// Each optional, [C].
  Tensor<T> scale{};
  Tensor<T> bias{};
  /// A divisor of C.
  std::int64_t groups = 1;
  double epsilon = 1e-5;
  /// Optional outputs for the backward pass. The second is 1 / sqrt(variance + epsilon).
  Tensor<Statistic<T>> mean{};
  Tensor<Statistic<T>> inverse_deviation{};

  /// The shape of the saved statistics: [N, groups].
  [[nodiscard]] Result<Dims> statistics_shape() const {
    return detail::norm_statistics_shape(detail::Norm::group, *this);
  }
};

/// The gradients of `GroupNormForward`.
template <FloatingOrAny T>
struct GroupNormBackward {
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
  std::int64_t groups = 1;
};

/// A group norm with one channel per group. As in PyTorch, x has at least one spatial axis, and a
/// channel of just one element is refused.
template <FloatingOrAny T>
struct InstanceNormForward {
  /// [N, C, ...], whatever its layout in memory.
  Tensor<T> x{};
  /// Of x's shape. It may be x itself.
  Tensor<T> y{};
  /// Each optional, [C].
  Tensor<T> scale{};
  Tensor<T> bias{};
  double epsilon = 1e-5;
  /// Optional outputs for the backward pass. The second is 1 / sqrt(variance + epsilon).
  Tensor<Statistic<T>> mean{};
  Tensor<Statistic<T>> inverse_deviation{};

  /// The shape of the saved statistics: [N, C].
  [[nodiscard]] Result<Dims> statistics_shape() const {
    return detail::norm_statistics_shape(detail::Norm::instance, *this);
  }
};

/// The gradients of `InstanceNormForward`.
template <FloatingOrAny T>
struct InstanceNormBackward {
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
};

namespace detail {

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, GroupNormForward<T>& request) {
  return submit_norm(queue, Norm::group, request);
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, GroupNormBackward<T>& request) {
  return submit_norm(queue, Norm::group, request);
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, InstanceNormForward<T>& request) {
  return submit_norm(queue, Norm::instance, request);
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, InstanceNormBackward<T>& request) {
  return submit_norm(queue, Norm::instance, request);
}

}  // namespace detail
}  // namespace cuactor
