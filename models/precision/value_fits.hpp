#pragma once

// Whether a value fits the narrow dtype. For a constant that follows from its elements, and for
// anything else from the operators and constants that lead to it.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <cuactor/models/precision/precision.hpp>

namespace cuactor::detail::ir {

/// From the safest to round to the least safe.
enum class Fit : std::uint8_t {
  /// Any step may round it: an activation of the network, or a constant of moderate size.
  fits,
  /// It could be anything, as an input or a sum could. Only a step that gains much from running
  /// narrow rounds it, such as a product.
  unknown,
  /// It follows from integers that 16 bits may not hold, and from constants. Nothing rounds it,
  /// but a layer's result or a combination with other data is `unknown` again.
  from_integers,
  /// It is likely to vanish or to overflow, as a square or a tiny constant is. The same holds,
  /// but a layer's result is extreme too.
  extreme,
  /// It holds a constant that would overflow, as a mask does. So does all that is computed from
  /// it, up to a softmax, a norm or the like.
  too_large,
};

/// The largest magnitude that counts as fitting. The sum of two such numbers is finite still.
double largest_fitting(DType narrow);
/// For a constant whose largest finite magnitude is at most `magnitude`.
Fit fit_of_magnitude(double magnitude, DType narrow);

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
