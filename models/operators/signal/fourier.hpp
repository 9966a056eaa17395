#pragma once

#include <vector>

#include <cuactor/models/lowering/operator.hpp>

namespace cuactor::detail::ir {

/// The rows of DFT and STFT.
std::vector<Operator> fourier_rows();

}  // namespace cuactor::detail::ir
