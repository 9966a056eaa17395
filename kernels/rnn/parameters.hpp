#pragma once

#include <cstdint>

namespace cuactor {

/// What a recurrent layer computes at each step. The gates are in PyTorch's order, and all but the
/// last cell have its formulas.
enum class RnnCell : std::int64_t {
  relu,  ///< One gate.
  tanh,  ///< One gate.
  lstm,  ///< Four gates: input, forget, cell, output.
  gru,   ///< Three gates: reset, update, new.
  /// The same gates, but the reset gate multiplies h before its product with the new gate's
  /// weights, as in ONNX's GRU by default. It has no backward pass.
  gru_reset_before,
};

namespace detail {

struct RnnParameters {
  RnnCell cell = RnnCell::lstm;
  std::int64_t directions = 1;
  /// The sizes of the request's `weights` and `dweights`.
  std::int64_t weight_sets = 0;
  std::int64_t gradient_sets = 0;
  double dropout = 0;
};

}  // namespace detail
}  // namespace cuactor
