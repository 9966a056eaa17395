#pragma once

#include <optional>
#include <string>

#include "report.hpp"
#include "table.hpp"

namespace cuactor::bench::wide {

/// What is wrong with the digests of our outputs, if anything. Where PyTorch's are null, ours need
/// only be finite.
std::optional<std::string> check_outputs(const Row& row, const Json& ours, const Json& pytorch);

}  // namespace cuactor::bench::wide
