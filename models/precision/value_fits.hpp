#pragma once

// Whether a value fits the narrow dtype. For a constant that follows from its elements, and for
// anything else from the operators and constants that lead to it.

#include <cstddef>
#include <optional>
#include <vector>

#include <cuactor/models/lowering/fit.hpp>
#include <cuactor/models/precision/precision.hpp>

namespace cuactor::detail::ir {

/// The inputs of a step that are rounded if it runs narrow.
std::vector<std::size_t> roundable_inputs(const Segment& segment, const Step& step);

/// The `Fit` of each f32 value that a scheduled segment has when this is made.
class ValueFits {
 public:
  ValueFits(const Segment& segment, const PrecisionPlan& plan);

  /// That of a step's input, as far as it matters to the step. A bias may vanish, for example.
  Fit of_input(const Step& step, std::size_t input);
  /// `extreme` if the step has a bound or a threshold among its attributes that would vanish.
  [[nodiscard]] Fit of_bounds(const Step& step) const;

 private:
  struct Estimate {
    Fit fit = Fit::unknown;
    /// For a constant, a bound on its finite magnitudes, if there is one.
    std::optional<double> magnitude{};
  };

  bool adds_moderate_constant(const Node& node, ValueId to);
  const Estimate& estimate(ValueId id);
  Estimate estimate_constant(const Value& value);
  Fit worst_fit_of(const std::vector<ValueId>& constants);
  std::optional<double> magnitude_from(const Step& step);
  Fit fit_from_inputs(const Step& step);
  Fit fit_of_result(const Step& step, std::size_t output);

  const Segment* segment_;
  const PrecisionPlan* plan_;
  std::vector<std::optional<Estimate>> estimates_;
  /// By value: whether it has any use but in a sum with a constant of moderate size, which would
  /// round its tiny elements away.
  std::vector<bool> matters_alone_;
};

}  // namespace cuactor::detail::ir
