#pragma once

// A GPU thread hides the latency of memory by asking for several elements before it uses the first.
// It cannot do so through `AnyElements`, where each load is in a switch of its own. With
// `visit_stored`, one switch holds a whole batch of loads or stores.

#include <cstdint>
#include <type_traits>

#include <cuactor/kernels/common/element.hpp>

namespace cuactor::detail {

/// Calls `function(elements)` with `data` as a pointer to its dtype, which must be one that is
/// computed in `Real`: an integer or bool for `std::int64_t`, any floating one for `double`, and a
/// floating one but f64 for `float`.
template <class Real, class Function>
CUACTOR_HOST_DEVICE void visit_stored(DType dtype, void* data, const Function& function) {
  if constexpr (std::is_integral_v<Real>) {
    switch (dtype) {
      case DType::i8:
        return function(static_cast<std::int8_t*>(data));
      case DType::u8:
        return function(static_cast<std::uint8_t*>(data));
      case DType::i32:
        return function(static_cast<std::int32_t*>(data));
      case DType::u32:
        return function(static_cast<std::uint32_t*>(data));
      case DType::boolean:
        return function(static_cast<Boolean*>(data));
      default:
        return function(static_cast<std::int64_t*>(data));
    }
  } else {
    switch (dtype) {
      case DType::f16:
        return function(static_cast<Half*>(data));
      case DType::bf16:
        return function(static_cast<BFloat16*>(data));
      case DType::f32:
        return function(static_cast<float*>(data));
      default:
        return function(static_cast<Real*>(data));
    }
  }
}

/// The type in which sums and products of `Real` are safe: unsigned integers wrap around.
template <class Real>
using Modular = std::conditional_t<std::is_integral_v<Real>, std::uint64_t, Real>;

/// Converts as `convert` does, except that an integer wraps around where it would saturate.
template <Element To, class Real>
CUACTOR_HOST_DEVICE void store_wrapped(To* to, Real value) {
  if constexpr (Integer<To>) {
    *to = static_cast<To>(value);
  } else {
    *to = convert<To>(value);
  }
}

}  // namespace cuactor::detail
