#pragma once

#include <cstdint>
#include <type_traits>

#include <cuactor/base/dtype.hpp>

namespace cuactor {

/// What the bias of a convolution or matmul over `T` holds. For i8 it is in the units of the sum
/// of products, which eight bits could not span.
template <FloatingInt8OrAny T>
using Bias = std::conditional_t<FloatingOrAny<T>, T, std::int32_t>;

}  // namespace cuactor
