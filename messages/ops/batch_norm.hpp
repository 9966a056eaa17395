#pragma once

#include <cuactor/messages/ops/norm_call.hpp>

namespace cuactor {

/// y = (x - running_mean) / sqrt(running_variance + epsilon) * scale + bias, for each channel.
template <FloatingOrAny T>
struct BatchNormInference {
  /// [N, C, ...], whatever its layout in memory.
  Tensor<T> x{};
  /// Of x's shape. It may be x itself.
  Tensor<T> y{};
  /// [C]
  Tensor<Statistic<T>> running_mean{};
  Tensor<Statistic<T>> running_variance{};
  /// Each optional, [C].
  Tensor<T> scale{};
  Tensor<T> bias{};
  double epsilon = 1e-5;
};

/// The gradients of `BatchNormInference`, for training through a frozen batch norm.
template <FloatingOrAny T>
struct BatchNormInferenceBackward {
  Tensor<T> x{};
  Tensor<T> dy{};
  /// It may be dy or x itself.
  Tensor<T> dx{};
  /// [C]
  Tensor<Statistic<T>> running_mean{};
  Tensor<Statistic<T>> running_variance{};
  /// Optional, as in the forward pass.
  Tensor<T> scale{};
  /// Optional outputs. They are overwritten, not added to.
  Tensor<T> dscale{};
  Tensor<T> dbias{};
  double epsilon = 1e-5;
};

/// y = (x - mean) / sqrt(variance + epsilon) * scale + bias, where the mean and the biased variance
/// are taken over all of a channel's elements. As in PyTorch, a channel of just one is refused.
template <FloatingOrAny T>
struct BatchNormTraining {
  /// [N, C, ...], whatever its layout in memory.
  Tensor<T> x{};
  /// Of x's shape. It may be x itself.
  Tensor<T> y{};
  /// Each optional, [C]. It becomes (1 - momentum) * itself + momentum * the batch's figure, which
  /// for the variance is the unbiased one. An empty batch leaves it as it is.
  Tensor<Statistic<T>> running_mean{};
  Tensor<Statistic<T>> running_variance{};
  /// Each optional, [C].
  Tensor<T> scale{};
  Tensor<T> bias{};
  double epsilon = 1e-5;
  /// From 0 to 1.
  double momentum = 0.1;
  /// Optional outputs for the backward pass. The second is 1 / sqrt(variance + epsilon).
  Tensor<Statistic<T>> mean{};
  Tensor<Statistic<T>> inverse_deviation{};
  /// Where x fits on the chip, one kernel keeps it there and so reads it only once. The results are
  /// the same within rounding. `prepare` tells whether it fits.
  bool persistent = false;

  /// The shape of the saved statistics: [C].
  [[nodiscard]] Result<Dims> statistics_shape() const {
    return detail::norm_statistics_shape(detail::Norm::batch, *this);
  }
};

/// The gradients of `BatchNormTraining`.
template <FloatingOrAny T>
struct BatchNormBackward {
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
  /// As in the forward pass, for x and dy together. The two passes need not agree in it.
  bool persistent = false;
};

namespace detail {

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, BatchNormInference<T>& request) {
  return submit_norm(queue, Norm::frozen_batch, request);
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, BatchNormInferenceBackward<T>& request) {
  return submit_norm(queue, Norm::frozen_batch, request);
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, BatchNormTraining<T>& request) {
  return submit_norm(queue, Norm::batch, request);
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, BatchNormBackward<T>& request) {
  return submit_norm(queue, Norm::batch, request);
}

}  // namespace detail
}  // namespace cuactor
