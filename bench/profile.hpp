#pragma once

#include <string>
#include <vector>

#include <cuactor/models.hpp>

namespace cuactor::bench {

/// Lines of text with the steps' times: summed by operator, and then the slowest kinds of step,
/// where those of a kind have the same operator, output and requests.
std::string summarize_profile(const std::vector<ModelStep>& steps);

}  // namespace cuactor::bench
