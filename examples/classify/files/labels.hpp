#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "files/input.hpp"

namespace classify {

/// The names of a model's classes, from its `config.json`. Throws `InputError`, also for a model
/// whose classes are not alternatives, since a softmax would misread it.
std::vector<std::string> read_labels(const Json& config);

/// The indices of the `count` highest scores, best first, or of all if there are fewer.
/// No score may be NaN.
std::vector<std::size_t> best_of(std::span<const float> scores, std::size_t count);

}  // namespace classify
