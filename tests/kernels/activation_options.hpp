#pragma once

#include <cuactor/kernels/activation/parameters.hpp>

#include "support/family.hpp"

namespace cuactor::test {

/// None has its default. The corners are exact in every dtype, and lie among small values.
inline constexpr ActivationOptions unusual_options{.negative_slope = 0.3,
                                                   .min = -0.25,
                                                   .max = 0.75,
                                                   .elu_alpha = 1.5,
                                                   .selu_alpha = 0.8,
                                                   .selu_scale = 1.2,
                                                   .hard_sigmoid_slope = 0.5,
                                                   .hard_sigmoid_offset = 0.25,
                                                   .threshold = 0.5,
                                                   .swish_scale = 1.702};

/// Those of a case: each field is the parameter of its name, or the flag "unusual" sets them all.
inline ActivationOptions activation_options_of(const Call& call) {
  const ActivationOptions base = call.flag("unusual") ? unusual_options : ActivationOptions{};
  return {call.number("negative_slope", base.negative_slope),
          call.number("min", base.min),
          call.number("max", base.max),
          call.number("elu_alpha", base.elu_alpha),
          call.number("selu_alpha", base.selu_alpha),
          call.number("selu_scale", base.selu_scale),
          call.number("hard_sigmoid_slope", base.hard_sigmoid_slope),
          call.number("hard_sigmoid_offset", base.hard_sigmoid_offset),
          call.number("threshold", base.threshold),
          call.number("swish_scale", base.swish_scale)};
}

}  // namespace cuactor::test
