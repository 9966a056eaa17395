#include <cmath>
#include <limits>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/ops/activation_check.hpp>

namespace cuactor::detail {

Result<void> check_activation(const ActivationFunction& function, const char* name,
                              const char* options_name) {
  const auto check_bound = [&](const char* field, double value) -> Result<void> {
    if (std::isnan(value)) {
      return invalid("{}.{} is {}, but must be a number", options_name, field, value);
    }
    return {};
  };
  const auto check_factor = [&](const char* field, double value) -> Result<void> {
    if (std::isnan(value) || std::abs(value) > std::numeric_limits<float>::max()) {
      return invalid("{}.{} is {}, but must be finite in f32", options_name, field, value);
    }
    return {};
  };
  switch (function.kind) {
    case Activation::identity:
    case Activation::relu:
    case Activation::sigmoid:
    case Activation::tanh:
    case Activation::gelu:
    case Activation::approximate_gelu:
    case Activation::softplus:
    case Activation::hard_swish:
    case Activation::mish:
    case Activation::softsign:
      return {};
    case Activation::swish:
      return check_factor("swish_scale", function.first);
    case Activation::elu:
      return check_factor("elu_alpha", function.first);
    case Activation::leaky_relu:
      return check_factor("negative_slope", function.first);
    case Activation::clip:
      CUACTOR_TRY(check_bound("min", function.first));
      return check_bound("max", function.second);
    case Activation::hard_sigmoid:
      CUACTOR_TRY(check_factor("hard_sigmoid_slope", function.first));
      return check_factor("hard_sigmoid_offset", function.second);
    case Activation::selu:
      CUACTOR_TRY(check_factor("selu_alpha", function.first));
      return check_factor("selu_scale", function.second);
    case Activation::celu:
      if (std::abs(function.first) < std::numeric_limits<float>::min()) {
        return invalid("{}.elu_alpha is {}, but celu divides by it, so it must not be 0 in f32",
                       options_name, function.first);
      }
      return check_factor("elu_alpha", function.first);
    case Activation::thresholded_relu:
      return check_bound("threshold", function.first);
  }
  return invalid("{} is {}, which is no Activation", name,
                 static_cast<std::int64_t>(function.kind));
}

}  // namespace cuactor::detail
