#pragma once

// Inputs for the runs that no caller asks for: those of a probe and of a warm-up.

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include <cuactor/models/batching/batch_rules.hpp>
#include <cuactor/models/model_io.hpp>

namespace cuactor::detail::ir {

/// What to try for an axis whose size nothing gives.
inline constexpr std::array<std::int64_t, 3> guessed_sizes{16, 64, 1};

struct MadeUpShapes {
  Shapes shapes{};
  /// Whether the size of any axis is a guess, and whether that holds of one that is not padded.
  bool has_guess = false;
  bool has_unpadded_guess = false;
};

/// An input that is not given takes its sizes from the file, from the given axes of the same names,
/// or else from `guess`, with one row. Nothing if guessing makes an input very large. Throws
/// `Exception` if what is given does not fit the file.
std::optional<MadeUpShapes> made_up_shapes(BatchRules& rules, const std::vector<InputShape>& given,
                                           std::int64_t guess);
/// Values of those shapes, with no elements.
RunValues shapes_as_values(const ModelFile& file, const Shapes& shapes);

/// Zeros are poor inputs: they mask every token, and make norms divide by zero. So masks let all
/// through, and other elements differ from their padding. The *main* input is the first of the
/// highest rank that is no mask, and one that is padded if there is any.
enum class MadeUp : std::uint8_t {
  positive,    ///< Integers are 1, and reals from 0.25 to 1.
  negative,    ///< The same, but the main input's reals are negative.
  main_alone,  ///< Integers are 0, but for the main input's. A table may have only one row.
  zeros,       ///< All integers are 0.
};

/// An array for each of the file's inputs.
RunValues made_up_inputs(const BatchRules& rules, const Shapes& shapes, MadeUp style);

}  // namespace cuactor::detail::ir
