#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <cuactor/kernels/activation/activate.hpp>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

struct Activate {
  static constexpr std::size_t arity = 1;
  ActivationFunction activation;

  template <class Real>
  CUACTOR_HOST_DEVICE Real operator()(const std::array<Real, arity>& x) const {
    return activate(activation, x[0]);
  }
};

struct ActivationGradient {
  static constexpr std::size_t arity = 2;
  ActivationFunction activation;

  template <class Real>
  CUACTOR_HOST_DEVICE Real operator()(const std::array<Real, arity>& x_and_dy) const {
    return activation_gradient(activation, x_and_dy[0], x_and_dy[1]);
  }
};

/// Like `visit_floating`, with i8 too.
template <class Function>
void visit_floating_or_int8(DType dtype, const Function& function) {
  if (dtype == DType::i8) {
    function.template operator()<std::int8_t>();
  } else {
    visit_floating(dtype, function);
  }
}

}  // namespace cuactor::detail
