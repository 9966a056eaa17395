#pragma once

#include <cstdint>
#include <limits>

#include <cuactor/kernels/common/blend.hpp>

namespace cuactor {

/// A function that an operation applies to each result. NaN stays NaN. New ones are appended.
/// The names in backquotes are fields of `ActivationOptions`.
enum class Activation : std::int64_t {
  identity,
  relu,              ///< max(x, 0)
  sigmoid,           ///< 1 / (1 + exp(-x))
  tanh,              ///< The hyperbolic tangent.
  gelu,              ///< x (1 + erf(x / √2)) / 2
  approximate_gelu,  ///< x (1 + tanh(√(2 / π) (x + 0.044715 x³))) / 2
  swish,             ///< x sigmoid(`swish_scale` x), also called SiLU.
  elu,               ///< x above 0, and otherwise `elu_alpha` (exp(x) - 1).
  softplus,          ///< log(1 + exp(x)), and x itself above 20.
  leaky_relu,        ///< x above 0, and otherwise `negative_slope` x.
  clip,              ///< min(max(x, `min`), `max`). From 0 to 6, it is ReLU6.
  hard_sigmoid,      ///< `hard_sigmoid_slope` x + `hard_sigmoid_offset`, clipped to [0, 1].
  hard_swish,        ///< x min(max(x + 3, 0), 6) / 6
  mish,              ///< x tanh(softplus(x))
  selu,              ///< `selu_scale` times an ELU whose alpha is `selu_alpha`.
  celu,              ///< x above 0, and otherwise `elu_alpha` (exp(x / `elu_alpha`) - 1).
  softsign,          ///< x / (1 + |x|)
  thresholded_relu,  ///< x above `threshold`, and otherwise 0.
};

/// The numbers in the activations' formulas. Each activation reads its own and ignores the others.
/// None may be NaN, and only the bounds and the threshold may lie beyond the range of f32.
struct ActivationOptions {
  /// Of `leaky_relu`.
  double negative_slope = 0.01;
  /// The bounds of `clip`. If they cross, every result is `max`.
  double min = -std::numeric_limits<double>::infinity();
  double max = std::numeric_limits<double>::infinity();
  /// Of `elu` and `celu`. For `celu`, it must not be 0.
  double elu_alpha = 1;
  double selu_alpha = 1.6732632423543772848170429916717;
  double selu_scale = 1.0507009873554804934193349852946;
  /// PyTorch's slope. ONNX's default is 0.2.
  double hard_sigmoid_slope = 1.0 / 6;
  double hard_sigmoid_offset = 0.5;
  /// Of `thresholded_relu`.
  double threshold = 1;
  /// With 1.702, `swish` is CLIP's "quick GELU".
  double swish_scale = 1;
};

namespace detail {

/// An activation with its own numbers, in the order that `ActivationOptions` has them. Those that
/// it lacks are 0, so options that it ignores do not make a second plan.
struct ActivationFunction {
  constexpr ActivationFunction() = default;
  constexpr ActivationFunction(Activation activation, const ActivationOptions& options = {})
      : kind(activation) {
    switch (activation) {
      case Activation::swish:
        first = options.swish_scale;
        break;
      case Activation::elu:
      case Activation::celu:
        first = options.elu_alpha;
        break;
      case Activation::leaky_relu:
        first = options.negative_slope;
        break;
      case Activation::clip:
        first = options.min;
        second = options.max;
        break;
      case Activation::hard_sigmoid:
        first = options.hard_sigmoid_slope;
        second = options.hard_sigmoid_offset;
        break;
      case Activation::selu:
        first = options.selu_alpha;
        second = options.selu_scale;
        break;
      case Activation::thresholded_relu:
        first = options.threshold;
        break;
      default:
        break;
    }
  }

  [[nodiscard]] constexpr bool is_identity() const { return kind == Activation::identity; }

  Activation kind = Activation::identity;
  double first = 0;
  double second = 0;
};

template <class Request>
constexpr ActivationFunction activation_of(const Request& request) {
  return {request.activation, request.activation_options};
}

struct ActivationParameters {
  ActivationFunction activation{};
  Blend blend{};
};

}  // namespace detail
}  // namespace cuactor
