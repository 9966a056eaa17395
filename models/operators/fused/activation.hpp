#pragma once

// A fused node carries its activation in attributes: "activation" is the number of an `Activation`,
// and each field of `ActivationOptions` that differs from its default is one of that name.

#include <cuactor/kernels/activation/parameters.hpp>
#include <cuactor/models/ir/attributes.hpp>

namespace cuactor::detail::ir {

/// `identity` if there is none.
Activation fused_activation(const Attributes& attributes);
ActivationOptions fused_activation_options(const Attributes& attributes);

/// Adds an activation to a node that has none.
void set_fused_activation(Attributes& attributes, Activation activation,
                          const ActivationOptions& options);

}  // namespace cuactor::detail::ir
