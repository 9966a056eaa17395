#pragma once

#include <cstdint>

namespace cuactor {

/// How a value between elements is made, along each axis. New kinds are appended.
enum class Interpolation : std::int64_t {
  nearest,  ///< The nearest element.
  linear,   ///< From the two nearest: bilinear over two axes, and trilinear over three.
  cubic,    ///< From the four nearest, by cubic convolution.
};

}  // namespace cuactor
