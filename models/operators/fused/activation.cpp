#include <array>
#include <cstdint>

#include <cuactor/models/operators/fused/activation.hpp>

namespace cuactor::detail::ir {
namespace {

struct OptionField {
  const char* name;
  double ActivationOptions::* member;
};

constexpr auto option_fields = std::to_array<OptionField>({
    {"negative_slope", &ActivationOptions::negative_slope},
    {"min", &ActivationOptions::min},
    {"max", &ActivationOptions::max},
    {"elu_alpha", &ActivationOptions::elu_alpha},
    {"selu_alpha", &ActivationOptions::selu_alpha},
    {"selu_scale", &ActivationOptions::selu_scale},
    {"hard_sigmoid_slope", &ActivationOptions::hard_sigmoid_slope},
    {"hard_sigmoid_offset", &ActivationOptions::hard_sigmoid_offset},
    {"threshold", &ActivationOptions::threshold},
    {"swish_scale", &ActivationOptions::swish_scale},
});

}  // namespace

Activation fused_activation(const Attributes& attributes) {
  return static_cast<Activation>(attributes.integer("activation", 0));
}

ActivationOptions fused_activation_options(const Attributes& attributes) {
  ActivationOptions options;
  for (const auto& [name, member] : option_fields) {
    options.*member = attributes.real(name, options.*member);
  }
  return options;
}

void set_fused_activation(Attributes& attributes, Activation activation,
                          const ActivationOptions& options) {
  attributes.set("activation", static_cast<std::int64_t>(activation));
  for (const auto& [name, member] : option_fields) {
    if (options.*member != ActivationOptions{}.*member) {
      attributes.set(name, options.*member);
    }
  }
}

}  // namespace cuactor::detail::ir
