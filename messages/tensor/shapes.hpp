#pragma once

// Checked arithmetic on layouts. Every layout that passes keeps its byte counts, and sums of a few
// of them, within 64 bits.

#include <cstdint>

#include <cuactor/base/dtype.hpp>
#include <cuactor/base/layout.hpp>
#include <cuactor/base/result.hpp>

namespace cuactor::detail {

Result<Layout> packed_layout(const Dims& shape, Format format, DType dtype);
/// `layout`, if it lies within a buffer of `size` elements. A stride along which no step is taken
/// may be any number, and is replaced if it could overflow.
Result<Layout> bounded_layout(const Layout& layout, std::int64_t size, DType dtype);

Result<Layout> sliced(Layout layout, std::int64_t axis, std::int64_t begin, std::int64_t end,
                      std::int64_t step);
Result<Layout> selected(const Layout& layout, std::int64_t axis, std::int64_t index);
Result<Layout> reshaped(const Layout& layout, const Dims& shape, DType dtype);
Result<Layout> permuted(const Layout& layout, const Dims& order);
Result<Layout> expanded(const Layout& layout, const Dims& shape, DType dtype);

}  // namespace cuactor::detail
