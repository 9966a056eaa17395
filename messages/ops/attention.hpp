#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include <cuactor/kernels/attention/parameters.hpp>
#include <cuactor/messages/commands/outputs.hpp>
#include <cuactor/messages/ops/norm_call.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

namespace detail {
Result<Dims> attention_shape(const TensorRef& q, const TensorRef& k, const TensorRef& v);
Result<Dims> attention_statistics_shape(const TensorRef& q, const TensorRef& k, const TensorRef& v);
}  // namespace detail

/// y = dropout(softmax(scale * q kᵀ + bias)) v, for each head, over the keys that each query sees.
/// A query that sees none gives 0. Every tensor may have any strides.
template <FloatingOrAny T>
struct AttentionForward {
  /// [batch, heads, queries, head size]
  Tensor<T> q{};
  /// [batch, key heads, keys, head size]. Each key head serves `heads / key heads` heads in a row.
  Tensor<T> k{};
  /// [batch, key heads, keys, value size]
  Tensor<T> v{};
  /// [batch, heads, queries, value size], which is `output_shape()`.
  Tensor<T> y{};
  AttentionMask mask{};
  /// Optional. It broadcasts to [batch, heads, queries, keys], and minus infinity hides a key.
  Tensor<T> bias{};
  /// Optional, [batch] each, and clamped to the sizes of q and k. What lies past a length has no
  /// effect, and y is 0 there. New values need no new plan.
  Tensor<std::int32_t> query_lengths{};
  Tensor<std::int32_t> key_lengths{};
  /// Left out, it is 1 / sqrt(head size).
  std::optional<double> scale{};
  /// The probability of dropping a weight. The mask is the one that `DropoutForward` draws for
  /// [batch, heads, queries, keys] with this seed and offset.
  double dropout = 0;
  std::uint64_t seed = 0;
  std::uint64_t offset = 0;
  /// An optional output for the backward pass: [batch, heads, queries], or `statistics_shape()`.
  Tensor<Statistic<T>> log_sum_exp{};
  /// Optional. It broadcasts as `bias` does, and a query sees a key only where it is true.
  Tensor<Boolean> boolean_mask{};
  /// Unless it is 0, each scaled product s becomes soft_cap * tanh(s / soft_cap), before the bias
  /// is added.
  double soft_cap = 0;

  /// The shape that y must have, or what is wrong with q, k and v. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    using detail::Tensors;
    return detail::attention_shape(Tensors::ref(q), Tensors::ref(k), Tensors::ref(v));
  }
  [[nodiscard]] Result<Dims> statistics_shape() const {
    using detail::Tensors;
    return detail::attention_statistics_shape(Tensors::ref(q), Tensors::ref(k), Tensors::ref(v));
  }
};

/// The gradients of an `AttentionForward`. Fields that it has too must hold what they held there.
/// There are no gradients of one with a `boolean_mask` or a `soft_cap`.
template <FloatingOrAny T>
struct AttentionBackward {
  Tensor<T> q{};
  Tensor<T> k{};
  Tensor<T> v{};
  Tensor<T> y{};
  Tensor<Statistic<T>> log_sum_exp{};
  /// Of y's shape.
  Tensor<T> dy{};
  /// Of the shapes of q, k and v. They are overwritten, with 0 past a length.
  Tensor<T> dq{};
  Tensor<T> dk{};
  Tensor<T> dv{};
  AttentionMask mask{};
  Tensor<T> bias{};
  Tensor<std::int32_t> query_lengths{};
  Tensor<std::int32_t> key_lengths{};
  std::optional<double> scale{};
  double dropout = 0;
  std::uint64_t seed = 0;
  std::uint64_t offset = 0;
  /// An optional output, of the bias's shape.
  Tensor<T> dbias{};
};

namespace detail {

const RequestKind& attention_kind(bool backward, const AttentionParameters& parameters);
double default_attention_scale(const Dims& q);

template <class Attention>
AttentionParameters attention_parameters(const Attention& request) {
  const bool drops = request.dropout != 0;
  return {request.mask.anchor,
          request.mask.before.value_or(AttentionParameters::unbounded),
          request.mask.after.value_or(AttentionParameters::unbounded),
          request.scale.value_or(default_attention_scale(request.q.shape())),
          request.dropout,
          drops ? request.seed : 0,
          drops ? request.offset : 0};
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, AttentionForward<T>& request) {
  AttentionParameters parameters = attention_parameters(request);
  parameters.soft_cap = request.soft_cap;
  const std::array fields{
      reads("q", request.q),
      reads("k", request.k),
      reads("v", request.v),
      writes("y", request.y),
      writes("log_sum_exp", request.log_sum_exp).by(DTypeRule::statistic).optional(),
      reads("bias", request.bias).optional(),
      reads("query_lengths", request.query_lengths).optional(),
      reads("key_lengths", request.key_lengths).optional(),
      reads("boolean_mask", request.boolean_mask)};
  // A request of up to eight tensors is sent in recycled memory.
  const std::size_t count = fields.size() - (request.boolean_mask.is_set() ? 0 : 1);
  return submit_call(queue, attention_kind(false, parameters), std::span(fields).first(count),
                     std::span<const std::byte>(std::as_bytes(std::span(&parameters, 1))));
}

/// Each query's heads lie side by side, so that y reshapes to the input of the next product.
template <FloatingOrAny T>
Tensor<T> make_outputs(OutputMaker& maker, AttentionForward<T>& request) {
  if (request.y.is_set()) {
    return request.y;
  }
  Result<Dims> shape = request.output_shape();
  if (shape) {
    std::swap((*shape)[1], (*shape)[2]);
  }
  request.y = maker.make(request.y, shape, request.q.dtype()).permute({0, 2, 1, 3});
  return request.y;
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, AttentionBackward<T>& request) {
  const AttentionParameters parameters = attention_parameters(request);
  Tensor<Boolean> no_mask;
  return submit_call(
      queue, attention_kind(true, parameters),
      {reads("q", request.q), reads("k", request.k), reads("v", request.v), reads("y", request.y),
       reads("log_sum_exp", request.log_sum_exp).by(DTypeRule::statistic),
       reads("bias", request.bias).optional(),
       reads("query_lengths", request.query_lengths).optional(),
       reads("key_lengths", request.key_lengths).optional(),
       reads("boolean_mask", no_mask).optional(), reads("dy", request.dy), writes("dq", request.dq),
       writes("dk", request.dk), writes("dv", request.dv),
       writes("dbias", request.dbias).optional()},
      parameters);
}

}  // namespace detail
}  // namespace cuactor
