#pragma once

#include <vector>

#include <cuactor/models/specialize/specializer.hpp>

namespace cuactor::detail::ir::proof {

/// Follows the rows from the inputs to the outputs, and throws `Refusal` where it loses them. There
/// is a shape for each input, and all have the same first size.
void prove(const Sender& device, const ModelFile& file, const ValueMap& initializers,
           const std::vector<Dims>& shapes);

}  // namespace cuactor::detail::ir::proof
