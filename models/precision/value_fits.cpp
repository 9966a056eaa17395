#include <algorithm>
#include <cmath>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/models/lowering/operator.hpp>
#include <cuactor/models/precision/roles.hpp>
#include <cuactor/models/precision/value_fits.hpp>
#include <cuactor/models/rewrite/editor.hpp>

namespace cuactor::detail::ir {
namespace {

/// Infinities and NaN are left out, since every dtype has them.
double largest_finite(const HostArray& values) {
  double largest = 0;
  for (const double value : values.to_reals()) {
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  }
  return largest;
}

/// The most that dividing by these values can enlarge a number.
double largest_reciprocal(const HostArray& values) {
  double largest = 0;
  for (const double value : values.to_reals()) {
    largest = std::abs(value) > 0 ? std::max(largest, 1 / std::abs(value)) : largest;
  }
  return largest;
}

/// A bound for the dtypes whose every value fits in 16 bits.
std::optional<double> magnitude_of_dtype(DType dtype) {
  if (size_of(dtype) > 1) {
    return std::nullopt;
  }
  return dtype == DType::boolean ? 1 : 255;
}

}  // namespace

std::vector<std::size_t> roundable_inputs(const Segment& segment, const Step& step) {
  std::vector<std::size_t> inputs;
  for (std::size_t index = 0; index < step.node.inputs.size(); ++index) {
    if (step.node.inputs[index] == no_value || keeps_dtype(step.node, index)) {
      continue;
    }
    const Value& value = segment.values[step.node.inputs[index]];
    if (value.dtype == DType::f32 && (step.reads[index] || value.known)) {
      inputs.push_back(index);
    }
  }
  return inputs;
}

ValueFits::ValueFits(const Segment& segment, const PrecisionPlan& plan)
    : segment_(&segment),
      plan_(&plan),
      estimates_(segment.values.size()),
      matters_alone_(segment.values.size()) {
  for (const Port& port : segment.outputs) {
    matters_alone_[port.in_segment] = true;
  }
  for (const std::size_t index : segment.order) {
    const Step& step = segment.steps[index];
    for (const ValueId id : step.node.inputs) {
      if (id != no_value && !adds_moderate_constant(step.node, id)) {
        matters_alone_[id] = true;
      }
    }
  }
  for (const std::size_t index : segment.order) {
    const Step& step = segment.steps[index];
    for (std::size_t output = 0; output < step.node.outputs.size(); ++output) {
      if (const ValueId id = step.node.outputs[output];
          id != no_value && !segment.values[id].is_constant) {
        estimates_[id] = Estimate{.fit = fit_of_result(step, output)};
      }
    }
  }
}

Fit ValueFits::of_input(const Step& step, std::size_t input) {
  const Node& node = step.node;
  const Value& value = segment_->values[node.inputs[input]];
  const Fit fit = estimate(node.inputs[input]).fit;
  if (node.type == "Div" && input == 1) {
    // One small element of a divisor is enough to overflow.
    const Fit of_reciprocal = value.known
                                  ? fit_of_magnitude(largest_reciprocal(*value.known), plan_->dtype)
                                  : Fit::unknown;
    return std::max(fit, of_reciprocal);
  }
  // Exporters write the largest f32 for "no bound", and an infinity says the same.
  const bool is_open_bound =
      node.type == "Clip" && input > 0 && value.known && largest_finite(*value.known) > 1e38;
  const Role role = role_of(node);
  const bool is_tiny_constant = fit == Fit::extreme && value.is_constant;
  // A class token may be tiny. It is put before the patches, and then all get their positions.
  const bool is_tiny_token = is_tiny_constant && node.type == "Concat" && !step.is_constant &&
                             !matters_alone_[node.outputs[0]];
  const bool is_tiny_bias = is_tiny_constant && !is_factor(node, input) &&
                            (role == Role::product || role == Role::convolution ||
                             role == Role::recurrent || (role == Role::norm && input > 1));
  return is_open_bound || is_tiny_token || is_tiny_bias || is_score_mask(node, input) ? Fit::fits
                                                                                      : fit;
}

bool ValueFits::adds_moderate_constant(const Node& node, ValueId to) {
  const ValueId other = is_builtin(node, "Add") ? other_input(node, to) : no_value;
  return other != no_value && segment_->values[other].is_constant &&
         estimate(other).fit == Fit::fits && estimate(other).magnitude > 0;
}

Fit ValueFits::of_bounds(const Step& step) const {
  const Node& node = step.node;
  if (role_of(node) != Role::f32 && (node.type == "Clip" || node.domain == own_domain)) {
    for (const char* name : {"min", "max", "threshold"}) {
      if (fit_of_magnitude(std::abs(node.attributes.real(name, 0)), plan_->dtype) == Fit::extreme) {
        return Fit::extreme;
      }
    }
  }
  return Fit::fits;
}

const ValueFits::Estimate& ValueFits::estimate(ValueId id) {
  if (!estimates_[id]) {
    const Value& value = segment_->values[id];
    estimates_[id] = value.is_constant ? estimate_constant(value) : Estimate{};
  }
  return *estimates_[id];
}

ValueFits::Estimate ValueFits::estimate_constant(const Value& value) {
  std::optional<double> magnitude = magnitude_of_dtype(value.dtype);
  if (value.known) {
    magnitude = largest_finite(*value.known);
  } else if (plan_->magnitudes.contains(value.initializer)) {
    magnitude = plan_->magnitudes.at(value.initializer);
  } else if (value.producer != no_step && value.dtype == DType::f32) {
    const Step& step = segment_->steps[value.producer];
    if (is_builtin(step.node, "cuactor.Join")) {
      return {.fit = worst_fit_of(step.node.inputs)};
    }
    magnitude = magnitude_from(step);
    if (!magnitude) {
      return {.fit = fit_of_result(step, 0)};
    }
  }
  return {magnitude ? fit_of_magnitude(*magnitude, plan_->dtype) : Fit::unknown, magnitude};
}

/// Joined weights give separate results, so the large ones among them must not hide the tiny ones.
Fit ValueFits::worst_fit_of(const std::vector<ValueId>& constants) {
  Fit worst = Fit::fits;
  for (const ValueId id : constants) {
    worst = std::max(worst, estimate(id).fit);
  }
  return worst;
}

/// The host does not have the elements of a large constant that is computed, such as a filter with
/// its batch norm folded in. But the bounds of its inputs often give one for it.
std::optional<double> ValueFits::magnitude_from(const Step& step) {
  const Node& node = step.node;
  if (is_builtin(node, "cuactor.InverseDeviation")) {
    return 1 / std::sqrt(node.attributes.real("epsilon"));
  }
  if (node.type == "ConstantOfShape") {
    return node.attributes.has("value")
               ? largest_finite(
                     *initializer_value(no_value, node.attributes.tensor("value")).value().known)
               : 0;
  }
  if (node.type == "Cast" || node.type == "CastLike") {
    return estimate(node.inputs[0]).magnitude;
  }
  if (node.type == "DequantizeLinear") {
    const std::optional<double> scale = estimate(node.inputs[1]).magnitude;
    const bool has_8_bits = size_of(segment_->values[node.inputs[0]].dtype) == 1;
    return scale && has_8_bits ? std::optional(255 * *scale) : std::nullopt;
  }

  double largest = 0;
  double sum = 0;
  double product = 1;
  for (const std::size_t index : roundable_inputs(*segment_, step)) {
    const std::optional<double> magnitude = estimate(node.inputs[index]).magnitude;
    if (!magnitude) {
      return std::nullopt;
    }
    largest = std::max(largest, *magnitude);
    sum += *magnitude;
    product *= *magnitude;
  }
  const Role role = role_of(node);
  if (role == Role::view || role == Role::selection || role == Role::lookup) {
    return largest;
  }
  if (node.type == "Add" || node.type == "Sub") {
    return sum;
  }
  return node.type == "Mul" ? std::optional(product) : std::nullopt;
}

/// For an operator whose result is of about the size of its inputs, or of their product.
Fit ValueFits::fit_from_inputs(const Step& step) {
  Fit worst = of_bounds(step);
  bool has_extreme_factor = false;
  std::optional<Fit> best_data;
  for (const std::size_t index : roundable_inputs(*segment_, step)) {
    const Fit fit = of_input(step, index);
    worst = std::max(worst, fit);
    if (!segment_->values[step.node.inputs[index]].is_constant) {
      best_data = std::min(best_data.value_or(fit), fit);
    } else if (fit == Fit::extreme && is_factor(step.node, index)) {
      has_extreme_factor = true;
    }
  }
  if (worst <= Fit::unknown || worst == Fit::too_large || has_extreme_factor) {
    return worst;
  }
  return std::max(best_data.value_or(Fit::unknown), Fit::unknown);
}

Fit ValueFits::fit_of_result(const Step& step, std::size_t output) {
  const Node& node = step.node;
  const Fit inherited = fit_from_inputs(step);
  switch (role_of(node)) {
    case Role::f32:
      if (is_builtin(node, "Cast") || is_builtin(node, "CastLike")) {
        const DType from = segment_->values[node.inputs[0]].dtype;
        if (magnitude_of_dtype(from) || from == plan_->dtype) {
          return Fit::fits;
        }
        return dtypes::integer.contains(from) ? Fit::from_integers : Fit::unknown;
      }
      if (node.type == "Log") {
        return Fit::fits;
      }
      return node.type == "Sqrt" && inherited == Fit::extreme ? Fit::unknown
                                                              : std::max(inherited, Fit::unknown);
    case Role::power:
      // What an exponential is given beyond the range is a mask, which gives zeros.
      return node.type == "Exp" ? Fit::extreme : std::max(inherited, Fit::extreme);
    case Role::bounded:
      return Fit::fits;
    case Role::norm:
      if (output == 0) {
        Fit of_weights = Fit::fits;
        for (const std::size_t index : roundable_inputs(*segment_, step)) {
          of_weights =
              index == 1 || index == 2 ? std::max(of_weights, of_input(step, index)) : of_weights;
        }
        return of_weights == Fit::unknown ? Fit::fits : of_weights;
      }
      [[fallthrough]];
    case Role::window:
    case Role::product:
    case Role::convolution:
    case Role::recurrent:
    case Role::attention:
      if (inherited == Fit::from_integers) {
        return Fit::unknown;
      }
      return inherited == Fit::unknown ? Fit::fits : inherited;
    default:
      return inherited;
  }
}

}  // namespace cuactor::detail::ir
