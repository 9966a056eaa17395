#pragma once

// How a sum becomes an element of an output, on the host and in CUDA alike.

#include <cmath>
#include <cstdint>
#include <type_traits>

#include <cuactor/kernels/activation/formulas.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/bias.hpp>

namespace cuactor::detail {

/// What holds a sum over `T`. For i8 it is exact at any length.
template <FloatingOrInt8 T>
using SumOf = std::conditional_t<Floating<T>, decltype(widen(T{})), std::int64_t>;

/// What a sum is activated and blended in. For i8 it holds sums of 2³⁹ products exactly.
template <FloatingOrInt8 T>
using RealOf = std::conditional_t<Floating<T>, SumOf<T>, double>;

/// The most products of i8 whose sum is sure to fit i32.
inline constexpr std::int64_t max_i32_products = INT32_MAX / (INT8_MIN * INT8_MIN);

/// `blend_into`, with the same roundings on every backend for i8, where the last bit decides a tie.
template <int width, class T, class Result>
CUACTOR_HOST_DEVICE void store_results(T* to, const Blend& blend, const Result& result) {
  if constexpr (Floating<T>) {
    blend_into<width>(to, blend, result);
  } else {
    blend_into<width>(to, Blend{}, [&](int component) {
      return std::fma(blend.alpha, result(component),
                      blend.beta == 0 ? 0.0 : blend.beta * to[component]);
    });
  }
}

/// `*to = alpha * activation(sum) + beta * *to`.
template <class T>
CUACTOR_HOST_DEVICE void finish_sum(T* to, SumOf<T> sum, const ActivationFunction& activation,
                                    const Blend& blend) {
  store_results<1>(to, blend,
                   [&](int) { return activate(activation, static_cast<RealOf<T>>(sum)); });
}

}  // namespace cuactor::detail
