#pragma once

// The activations and their derivatives, for the host and CUDA alike. Infinities and NaN come
// out as they do in PyTorch. Its formulas add or subtract numbers near 1, as in 1 + erf(x) and
// 1 - tanh(x)², which leaves no correct digit in a curve's tail. These are rearranged not to.

#include <cmath>
#include <initializer_list>

#include <cuactor/kernels/activation/parameters.hpp>
#include <cuactor/kernels/common/element.hpp>

namespace cuactor::detail {

template <class Real>
struct Curves {
  static constexpr Real half = 0.5;
  static constexpr Real root_half = 0.70710678118654752440;
  static constexpr Real root_two_over_pi = 0.79788456080286535588;
  static constexpr Real cubic = 0.044715;
  static constexpr Real softplus_threshold = 20;
  static constexpr Real sixth = 1.0 / 6;

  /// NaN stays NaN, and `high` wins if the bounds cross.
  CUACTOR_HOST_DEVICE static Real clip(Real x, Real low, Real high) {
    const Real raised = x < low ? low : x;
    return raised > high ? high : raised;
  }
  /// What `hard_swish` multiplies x by.
  CUACTOR_HOST_DEVICE static Real hard_gate(Real x) { return clip(x + 3, 0, 6) * sixth; }
  /// tanh(softplus(x)), with one exponential. That overflows far above `softplus_threshold`.
  CUACTOR_HOST_DEVICE static Real mish_gate(Real x) {
    const Real power = std::exp(x);
    const Real rise = power * (power + 2);
    return rise / (rise + 2);
  }
  CUACTOR_HOST_DEVICE static Real mish_slope(Real x) {
    if (x > softplus_threshold) {
      return 1 + nan_if_infinite(x);
    }
    const Real power = std::exp(x);
    const Real rise = power * (power + 2);
    return ((rise * (rise + 2)) + (4 * (x * power) * (power + 1))) / ((rise + 2) * (rise + 2));
  }
  /// Otherwise 0.
  CUACTOR_HOST_DEVICE static Real nan_if_infinite(Real x) { return 0 * x; }
  CUACTOR_HOST_DEVICE static Real sigmoid(Real x) { return 1 / (1 + std::exp(-x)); }
  /// sigmoid(x) (1 - sigmoid(x)), which is symmetric about 0.
  CUACTOR_HOST_DEVICE static Real sigmoid_slope(Real x) {
    const Real small = std::exp(-std::abs(x));
    return small / ((1 + small) * (1 + small));
  }
  /// The standard normal distribution function.
  CUACTOR_HOST_DEVICE static Real normal(Real x) { return half * std::erfc(-x * root_half); }
  /// The number whose sigmoid is about normal(x). (1 + tanh(u)) / 2 is sigmoid(2 u).
  CUACTOR_HOST_DEVICE static Real cubic_logit(Real x) {
    return 2 * root_two_over_pi * (x + (cubic * x * x * x));
  }
  /// The sigmoid and its slope share `small`, which is exp(-|logit|), and `upper`, 1 / (1 + small).
  CUACTOR_HOST_DEVICE static Real approximate_gelu_slope(Real x, Real logit, Real small,
                                                         Real upper) {
    const Real inner = 2 * root_two_over_pi * (1 + (3 * cubic * x * x));
    const Real lower = small * upper;
    return (logit < 0 ? lower : upper) + (x * (lower * upper) * inner);
  }
};

template <class Real>
CUACTOR_HOST_DEVICE Real activate(const ActivationFunction& function, Real x) {
  using Curve = Curves<Real>;
  const auto first = static_cast<Real>(function.first);
  const auto second = static_cast<Real>(function.second);
  switch (function.kind) {
    case Activation::identity:
      break;
    case Activation::relu:
      return x < 0 ? Real{0} : x;
    case Activation::sigmoid:
      return Curve::sigmoid(x);
    case Activation::tanh:
      return std::tanh(x);
    case Activation::gelu:
      return x * Curve::normal(x);
    case Activation::approximate_gelu:
      return x * Curve::sigmoid(Curve::cubic_logit(x));
    case Activation::swish:
      return x * Curve::sigmoid(first * x);
    // One case for the three, since a kernel has this switch once for each element of a vector.
    case Activation::elu:
    case Activation::selu:
    case Activation::celu: {
      const Real scale = function.kind == Activation::selu ? second : 1;
      return scale *
             (x > 0 ? x : first * std::expm1(function.kind == Activation::celu ? x / first : x));
    }
    case Activation::softplus:
      return x > Curve::softplus_threshold ? x : std::log1p(std::exp(x));
    case Activation::leaky_relu:
      return x > 0 ? x : first * x;
    case Activation::clip:
      return Curve::clip(x, first, second);
    case Activation::hard_sigmoid:
      return Curve::clip((first * x) + second, 0, 1);
    case Activation::hard_swish:
      return x * Curve::hard_gate(x);
    case Activation::mish:
      return x > Curve::softplus_threshold ? x : x * Curve::mish_gate(x);
    case Activation::softsign:
      return x / (1 + std::abs(x));
    case Activation::thresholded_relu:
      return x <= first ? Real{0} : x;
  }
  return x;
}

/// GELU for a result that is rounded to 16 bits, at a third of the cost. The polynomial is a
/// minimax fit of log2 normal(-|x|) and falls without end. The result is off by under a hundredth
/// of f16's spacing.
CUACTOR_HOST_DEVICE inline float narrow_gelu(float x) {
  const float size = std::abs(x);
  float power = -1.28769625e-6F;
  for (const float coefficient : {5.27856682e-5F, -8.75198515e-4F, 8.33670516e-3F, -5.36884591e-2F,
                                  -0.458672464F, -1.15118718F, -1.0F}) {
    power = (power * size) + coefficient;
  }
  const float tail = std::exp2(power);
  return x * (x < 0 ? tail : 1 - tail);
}

/// `dy` times the derivative at `x`.
template <class Real>
CUACTOR_HOST_DEVICE Real activation_gradient(const ActivationFunction& function, Real x, Real dy) {
  using Curve = Curves<Real>;
  const auto first = static_cast<Real>(function.first);
  const auto second = static_cast<Real>(function.second);
  switch (function.kind) {
    case Activation::identity:
      break;
    case Activation::relu:
      return x <= 0 ? Real{0} : dy;
    case Activation::sigmoid:
      return dy * Curve::sigmoid_slope(x);
    case Activation::tanh:
      return dy * (4 * Curve::sigmoid_slope(2 * x));
    case Activation::gelu: {
      const Real density = Curve::half * Curve::root_two_over_pi * std::exp(-Curve::half * x * x);
      return dy * (Curve::normal(x) + (x * density));
    }
    case Activation::approximate_gelu: {
      const Real logit = Curve::cubic_logit(x);
      const Real small = std::exp(-std::abs(logit));
      return dy * Curve::approximate_gelu_slope(x, logit, small, 1 / (1 + small));
    }
    case Activation::swish: {
      const Real gate = Curve::sigmoid(first * x);
      return dy * gate * (1 + (first * x * (1 - gate)));
    }
    case Activation::elu:
    case Activation::selu: {
      const Real scale = function.kind == Activation::selu ? second : 1;
      return dy * scale * (x > 0 ? 1 : first * std::exp(x));
    }
    case Activation::softplus:
      return x > Curve::softplus_threshold ? dy : dy * Curve::sigmoid(x);
    case Activation::leaky_relu:
      return x > 0 ? dy : dy * first;
    case Activation::clip:
      return x <= first || x >= second ? Real{0} : dy;
    case Activation::hard_sigmoid:
      // Without a sum, no fused multiply-add can move the corners.
      return first * x > -second && first * x < 1 - second ? dy * first : Real{0};
    case Activation::hard_swish:
      if (x <= -3) {
        return 0;
      }
      return x >= 3 ? dy : dy * (((2 * x) + 3) * Curve::sixth);
    case Activation::mish:
      return dy * Curve::mish_slope(x);
    case Activation::celu:
      return x > 0 ? dy : dy * std::exp(x / first);
    case Activation::softsign: {
      const Real below = 1 + std::abs(x);
      return (dy + Curve::nan_if_infinite(x)) / (below * below);
    }
    case Activation::thresholded_relu:
      return x <= first ? Real{0} : dy;
  }
  return dy;
}

}  // namespace cuactor::detail
