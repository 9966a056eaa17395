#pragma once

// The activations that take two or three instructions. Kernels whose speed matters most apply only
// these, since `activate` would put every formula into them once for each element of a vector.

#include <array>
#include <cstddef>
#include <limits>
#include <optional>

#include <cuactor/kernels/activation/activate.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>

namespace cuactor::detail {

class CheapActivation {
 public:
  /// Nothing, unless it is the identity, ReLU, clip, leaky ReLU or hard swish.
  static std::optional<CheapActivation> of(const ActivationFunction& function) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    switch (function.kind) {
      case Activation::identity:
        return CheapActivation(Activation::clip, -infinity, infinity);
      case Activation::relu:
        return CheapActivation(Activation::clip, 0, infinity);
      case Activation::clip:
      case Activation::leaky_relu:
      case Activation::hard_swish:
        return CheapActivation(function.kind, function.first, function.second);
      default:
        return std::nullopt;
    }
  }

  /// Gives what `activate` does, but for the sign of a zero.
  template <std::size_t width>
  CUACTOR_HOST_DEVICE void operator()(std::array<float, width>& values) const {
    if (kind_ == Activation::clip) {
      static_for<width>([&](int lane) { values[lane] = clip(values[lane]); });
    } else if (kind_ == Activation::hard_swish) {
      static_for<width>([&](int lane) { values[lane] *= hard_gate(values[lane]); });
    } else {
      static_for<width>([&](int lane) { values[lane] *= values[lane] > 0 ? 1 : first_; });
    }
  }

 private:
  CheapActivation(Activation kind, double first, double second)
      : kind_(kind), first_(static_cast<float>(first)), second_(static_cast<float>(second)) {}

  [[nodiscard]] CUACTOR_HOST_DEVICE float clip(float x) const {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    // Unlike fmaxf and fminf, these keep NaN.
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(first_));
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(second_));
    return x;
#else
    return Curves<float>::clip(x, first_, second_);
#endif
  }

  /// It may lose NaN, which the product with x brings back.
  CUACTOR_HOST_DEVICE static float hard_gate(float x) {
#ifdef __CUDA_ARCH__
    return __saturatef((x + 3) * Curves<float>::sixth);
#else
    return Curves<float>::hard_gate(x);
#endif
  }

  Activation kind_;
  float first_;
  float second_;
};

}  // namespace cuactor::detail
