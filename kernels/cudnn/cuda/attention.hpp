#pragma once

// Scaled dot-product attention as the nodes of a `CudnnGraph`.

#include <array>
#include <optional>

#include <cuactor/kernels/cudnn/cuda/graph.hpp>

namespace cuactor::detail {

/// What both passes take.
struct CudnnAttention {
  CudnnGraph::Value q{};
  CudnnGraph::Value k{};
  CudnnGraph::Value v{};
  std::optional<CudnnGraph::Value> bias{};
  /// Those of the queries and of the keys, as [batch, 1, 1, 1].
  std::optional<std::array<CudnnGraph::Value, 2>> lengths{};
  float scale = 1;
  bool bottom_right = false;
  /// As in `AttentionMask`.
  std::optional<int> before{};
  std::optional<int> after{};
};

/// Makes y an output, and then `log_sum_exp`, [batch, heads, queries, 1], if it is present.
void add_attention(CudnnGraph& graph, const CudnnAttention& attention, const TensorView& y,
                   const TensorView& log_sum_exp);

/// Gives dq, dk and dv.
std::array<CudnnGraph::Value, 3> add_attention_gradients(CudnnGraph& graph,
                                                         const CudnnAttention& attention,
                                                         CudnnGraph::Value y, CudnnGraph::Value dy,
                                                         CudnnGraph::Value log_sum_exp,
                                                         bool deterministic);

}  // namespace cuactor::detail
