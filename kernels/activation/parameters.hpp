#pragma once

#include <cstdint>

#include <cuactor/kernels/common/blend.hpp>

namespace cuactor {

/// A function that an operation applies to each result. NaN stays NaN. New ones are appended.
enum class Activation : std::int64_t {
  identity,
  relu,              ///< max(x, 0)
  sigmoid,           ///< 1 / (1 + exp(-x))
  tanh,              ///< The hyperbolic tangent.
  gelu,              ///< x (1 + erf(x / √2)) / 2
  approximate_gelu,  ///< x (1 + tanh(√(2 / π) (x + 0.044715 x³))) / 2
  swish,             ///< x sigmoid(x), also called SiLU.
  elu,               ///< x above 0, and otherwise exp(x) - 1.
  softplus,          ///< log(1 + exp(x)), and x itself above 20.
};

namespace detail {

struct ActivationParameters {
  Activation activation = Activation::identity;
  Blend blend{};
};

}  // namespace detail
}  // namespace cuactor
