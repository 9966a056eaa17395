#pragma once

#include <optional>
#include <string_view>

#include <cuactor/kernels/activation/parameters.hpp>
#include <cuactor/models/ir/attributes.hpp>

namespace cuactor::detail::ir::math {

struct ChosenActivation {
  Activation kind = Activation::identity;
  ActivationOptions options{};
};

/// What a node of this type computes, if it is an activation that its attributes alone define.
/// Those of `Clip` do so before opset 11. The defaults are ONNX's, which it gives as f32.
std::optional<ChosenActivation> activation_of_node(std::string_view type, const Attributes& given);

}  // namespace cuactor::detail::ir::math
