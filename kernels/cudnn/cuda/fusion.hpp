#pragma once

// The operations that a user's fusion adds to a `CudnnGraph`. Each operand needs its layout first,
// from `input` or `lay_out`.

#include <cstdint>
#include <optional>

#include <cuactor/kernels/cudnn/cuda/graph.hpp>
#include <cuactor/kernels/norm/parameters.hpp>

namespace cuactor::detail::fused {

using Value = CudnnGraph::Value;

/// How activations are written. cuDNN does not say what its own make of NaN and infinity, its ReLU
/// may lose both, and not every engine has every operation.
enum class Spelling : std::uint8_t {
  selecting,   ///< ReLU and its relatives are a comparison and a selection.
  arithmetic,  ///< ReLU is an ELU whose negative part is flat, and the others are formulas.
  ready_made,  ///< ReLU is cuDNN's, which its precompiled engines need.
};

/// Whether `spelling` writes the activation in a way that no earlier one does.
constexpr bool respells(Spelling spelling, Activation activation) {
  switch (activation) {
    case Activation::relu:
      return true;
    case Activation::gelu:
    case Activation::swish:
    case Activation::leaky_relu:
    case Activation::clip:
    case Activation::hard_sigmoid:
      return spelling == Spelling::arithmetic;
    default:
      return false;
  }
}

Value activate(CudnnGraph& graph, Value x, const ActivationFunction& activation, Spelling spelling);
/// `b` is broadcast along its axes of size one.
Value subtract(CudnnGraph& graph, Value a, Value b);
Value multiply(CudnnGraph& graph, Value a, Value b);
Value scale(CudnnGraph& graph, Value x, double factor);
/// Of [B, M, K] and [B, K, N].
Value matmul(CudnnGraph& graph, Value a, Value b);
/// A layer norm, which needs a bias, or an RMS norm.
Value normalize(CudnnGraph& graph, Value x, Value weight, std::optional<Value> bias,
                const NormParameters& parameters);
/// Adds to an output of f32, over the axes along which that has size one, in no fixed order.
Value sum(CudnnGraph& graph, Value x);
/// Holds an intermediate value in `dtype`, as the operand of a product must be.
void hold_as(CudnnGraph& graph, Value value, DType dtype);

}  // namespace cuactor::detail::fused
