#pragma once

#include <cuactor/kernels/attention/problem.hpp>

namespace cuactor::detail::attention {

/// A whole pass.
Result<void> enqueue_own_kernels(DeviceStream& stream, const Problem& problem);
/// Only dbias, if the request has one.
Result<void> enqueue_bias_gradients(DeviceStream& stream, const Problem& problem);

/// Checks cuDNN's results, and computes again what looks wrong. It needs `repair_bytes`.
Result<void> enqueue_repairs(DeviceStream& stream, const Problem& problem, void* workspace);
std::size_t repair_bytes(const Problem& problem);

/// With few queries, as in decoding, several blocks share out the keys of each tile of them.
struct KeyShares {
  std::int64_t count;
  /// Each share's own results, as if it were a head: [batch, heads * count, queries, ...].
  Operand y;
  /// A single share gets its log-sum-exp. Several get two columns, the largest score and the sum,
  /// since a huge score would swallow the sum's logarithm.
  Operand statistics;
};

/// How many shares would fill a GPU. It does not depend on the GPU, and so nor do the results.
std::int64_t key_shares_for(const Problem& problem);
/// A whole forward pass. The shares' tensors hold the accumulator's dtype.
Result<void> enqueue_in_shares(DeviceStream& stream, const Problem& problem,
                               const KeyShares& shares);
/// Its last step, which makes y and the log-sum-exp from the shares' results.
Result<void> enqueue_merge(DeviceStream& stream, const Problem& problem, const KeyShares& shares);

/// The products of some queries with all keys, as [batches, heads, queries] rows from `first` on.
struct ScoreRows {
  /// In the accumulator's dtype.
  void* products;
  /// In the request's dtype. It may be `products`, if the two dtypes are the same.
  void* weights;
  /// The elements from one row to the next, in both.
  std::int64_t pitch;
  Query first;
  std::int64_t batches, heads, queries;
};

/// Makes the weights and the log-sum-exp of a request without lengths. It overwrites the products.
Result<void> enqueue_softmax(DeviceStream& stream, const Problem& problem, const ScoreRows& rows);

/// Sets y to 0 for the queries in which `enqueue_softmax` found no key.
Result<void> enqueue_clearing(DeviceStream& stream, const Problem& problem, const ScoreRows& rows);

/// Inputs that are safe for cuDNN, without gaps. Each may be null.
struct SafeInputs {
  /// [batch], within the tensors' sizes. An entry in which a query sees no key gets lengths of 1,
  /// and is left to the repairs.
  std::int32_t* query_lengths = nullptr;
  std::int32_t* key_lengths = nullptr;
  /// [batch, heads, queries]. A query that sees nothing gets one that makes all its weights 0.
  float* log_sum_exp = nullptr;
};

Result<void> enqueue_safe_inputs(DeviceStream& stream, const Problem& problem,
                                 const SafeInputs& safe);

/// Runs a `MaskAsBias`.
Result<void> enqueue_mask_as_bias(DeviceStream& stream, const Problem& problem, void* bias);

}  // namespace cuactor::detail::attention
