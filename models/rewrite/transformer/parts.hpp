#pragma once

// Small parts that several patterns have.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <cuactor/models/rewrite/editor.hpp>

namespace cuactor::detail::ir {

/// x times a number.
struct ScaledValue {
  ValueId x = no_value;
  double factor = 1;
};

/// Matches a `Mul` or `Div` of floating values by a known scalar, which leaves the shape as it is.
std::optional<ScaledValue> as_scaling(const Editor& editor, const Node& node);

/// Whether a constant of a file is this number, as nearly as its dtype and a few digits allow.
bool is_about(double constant, double number, DType dtype);

/// Whether every value of the first floating dtype is one of the second.
bool fits_exactly(DType from, DType to);
/// The input of a `Cast` that loses nothing, or else the value itself.
ValueId before_widening(const Editor& editor, ValueId id);

/// Figures that older opsets have in an attribute, and newer ones in a host input. Empty if absent.
std::vector<std::int64_t> figures_of(const Editor& editor, const Node& node, std::string_view name,
                                     std::size_t input);
/// The order of a `Transpose`'s axes.
std::vector<std::int64_t> permutation_of(const Editor& editor, const Node& transpose);
/// Whether the node gives its first input's elements, in their order, in another shape.
bool only_reshapes(const Node& node);
/// The value that this one is a view of, through reshapes and transposes. It may be a constant.
ValueId before_views(const Editor& editor, ValueId id);
/// The largest magnitude in a constant, if it is known or was measured at load.
std::optional<double> magnitude_of_constant(const Editor& editor, ValueId id);
/// With leading axes of size 1, up to `rank`.
Dims padded_to_rank(const Dims& shape, std::size_t rank);

// Each of these adds a node, and gives its output.
ValueId add_reshape(Editor& editor, ValueId x, const Dims& shape);
ValueId add_expand(Editor& editor, ValueId x, const Dims& shape);
ValueId add_transpose(Editor& editor, ValueId x, std::vector<std::int64_t> order);
/// A scalar of the dtype that `like` has.
ValueId add_number(Editor& editor, double number, ValueId like);

/// The output of a norm, and the scale and bias that went into it.
struct ScaleAndBias {
  ValueId y = no_value;
  ValueId scale = no_value;
  ValueId bias = no_value;
};

/// Follows `y` through a `Mul` and, if `may_have_bias`, an `Add`, by constants that vary only along
/// `axes`. They get the sizes of those axes as their shape. Where there is none, the scale is ones
/// and the bias is `no_value`.
ScaleAndBias scale_and_bias_after(Editor& editor, ValueId y, const std::vector<std::int64_t>& axes,
                                  bool may_have_bias);

}  // namespace cuactor::detail::ir
