#pragma once

#include <optional>

#include <cuactor/models/operators/elementwise/activations.hpp>
#include <cuactor/models/rewrite/editor.hpp>

namespace cuactor::detail::ir {

/// What the node computes, if it is an activation.
std::optional<math::ChosenActivation> activation_in(const Editor& editor, const Node& node);

}  // namespace cuactor::detail::ir
