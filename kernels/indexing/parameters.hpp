#pragma once

#include <cstdint>

#include <cuactor/base/scalar.hpp>

namespace cuactor {

/// What a scatter makes of an element of its destination, and of all the updates that go there.
enum class ScatterReduction : std::int64_t {
  none,      ///< The last update in row-major order replaces the element.
  add,       ///< Integers wrap around, and for `Boolean` it is "or".
  multiply,  ///< Integers wrap around, and for `Boolean` it is "and".
  min,       ///< NaN if any of them is.
  max,       ///< NaN if any of them is.
  mean,      ///< The old element counts as one of them. Integers round down. Not for `Boolean`.
};

namespace detail {

/// The elements of one status of indices. `StatusWriter` says what they hold.
inline constexpr std::int64_t index_status_size = 2;

/// What the indices of a gather or a scatter select.
enum class IndexingForm : std::int64_t {
  by_axis,     ///< Each selects a slice along one axis.
  by_element,  ///< Each replaces one of its own coordinates.
  by_tuple,    ///< Those along the last axis select a slice together.
};

struct IndexingParameters {
  IndexingForm form = IndexingForm::by_axis;
  /// The first axis that is indexed. With `by_tuple`, those before it are the batch axes.
  std::int64_t axis = 0;
  ScatterReduction reduction = ScatterReduction::none;
  std::int64_t unique_indices = 0;
};

struct RangeParameters {
  Scalar start{};
  Scalar step{};
  Scalar limit{};
  std::int64_t has_limit = 0;
};

struct NonZeroParameters {
  std::int64_t fill = 0;
};

struct TriangleParameters {
  std::int64_t upper = 0;
  std::int64_t diagonal = 0;
  Scalar fill{};
};

}  // namespace detail
}  // namespace cuactor
