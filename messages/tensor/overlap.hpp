#pragma once

#include <cuactor/base/layout.hpp>

namespace cuactor::detail {

/// Whether two views of one buffer share an element. It is exact for interleaved views such as
/// the columns of a matrix, and says yes where a bounded search cannot tell.
bool may_overlap(const Layout& first, const Layout& second);

/// Whether two indices may name one element. False for every slice, reshape and permutation of a
/// tensor without gaps.
bool may_repeat_elements(const Layout& layout);

/// Whether `view` is `whole` itself, or `whole` has no gaps and spans all of it.
bool lies_within(const Layout& view, const Layout& whole);

/// Whether each index names the same element in both.
bool is_same_view(const Layout& first, const Layout& second);

}  // namespace cuactor::detail
