#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>

#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/elementwise/parameters.hpp>

namespace cuactor::detail {

/// Tensors: a, b, y.
extern const Kernel arithmetic_kernel;

struct ApplyArithmetic {
  static constexpr std::size_t arity = 2;
  Arithmetic arithmetic;

  template <class Real>
  CUACTOR_HOST_DEVICE Real operator()(const std::array<Real, arity>& terms) const {
    return arithmetic == Arithmetic::add ? terms[0] + terms[1] : terms[0] * terms[1];
  }
};

Result<void> arithmetic_on_cuda(DeviceStream& stream, const Arguments& arguments);

}  // namespace cuactor::detail
