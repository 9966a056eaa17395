#pragma once

// One formula can be spelled in many ways: 0.5 * x * (1 + t) has three products in any order, and a
// `Div` may stand for a `Mul`. Multiplied out, all spellings are the same, so patterns compare
// that.

#include <map>
#include <vector>

#include <cuactor/models/rewrite/editor.hpp>

namespace cuactor::detail::ir {

/// Each term's values, sorted, with its coefficient. 3 + 2xx is {{{}, 3}, {{x, x}, 2}}.
using Polynomial = std::map<std::vector<ValueId>, double>;

/// Multiplies out the few nodes of floating arithmetic that lead to a value and to nothing else.
Polynomial polynomial_of(const Editor& editor, ValueId id);

/// The first value of the last term, or `no_value`. It is the x of a polynomial in x alone.
ValueId variable_of(const Polynomial& polynomial);

/// Whether the terms are the same, and the coefficients are too, as by `is_about`.
bool is_about(const Polynomial& found, const Polynomial& wanted, DType dtype);

/// Follows the only users of `gate` to the value that is x * (offset + slope * gate). Gives
/// `no_value` if there is none.
ValueId gated_product(const Editor& editor, ValueId x, ValueId gate, double slope,
                      double offset = 0);

}  // namespace cuactor::detail::ir
