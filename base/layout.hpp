#pragma once

#include <cstddef>
#include <cstdint>

#include <cuactor/base/dims.hpp>

namespace cuactor {

/// How a new tensor's elements lie in memory. Shapes are written channels first either way.
enum class Format : std::uint8_t {
  row_major,      ///< The last axis is innermost: NCHW.
  channels_last,  ///< Axis 1 is innermost: NHWC, for a shape [N, C, H, W].
};

namespace detail {

/// Where a tensor's elements lie in its buffer, in elements. Strides are never negative.
struct Layout {
  Dims shape{};
  Dims strides{};
  std::int64_t offset = 0;

  /// A layout without gaps. The shape's product must not overflow.
  static Layout packed(const Dims& shape, Format format = Format::row_major);

  [[nodiscard]] std::size_t rank() const { return shape.size(); }
  /// The number of elements.
  [[nodiscard]] std::int64_t count() const;
  /// The distance from the first element to just past the last. Zero without elements.
  [[nodiscard]] std::int64_t extent() const;
  /// Whether this is `packed(shape, format)`, the offset and axes of size one aside.
  [[nodiscard]] bool is_packed(Format format = Format::row_major) const;

  bool operator==(const Layout&) const = default;
};

}  // namespace detail
}  // namespace cuactor
