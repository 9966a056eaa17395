#pragma once

#include <cuactor/base/result.hpp>
#include <cuactor/kernels/activation/parameters.hpp>

namespace cuactor::detail {

/// Refuses a value that is no `Activation`, and numbers that its formula cannot take. The message
/// calls the activation `name` and its options `options_name`.
Result<void> check_activation(const ActivationFunction& function, const char* name = "activation",
                              const char* options_name = "activation_options");

}  // namespace cuactor::detail
