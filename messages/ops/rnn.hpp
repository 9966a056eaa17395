#pragma once

// Recurrent networks, as PyTorch's RNN, LSTM and GRU. S is the number of steps, B the batch, I the
// input size, H the hidden size, L the number of layers, D that of directions and G that of gates.

#include <cstdint>
#include <utility>
#include <vector>

#include <cuactor/kernels/rnn/parameters.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

/// The parameters of one layer in one direction, or their gradients, as PyTorch holds them.
template <FloatingOrAny T>
struct RnnWeights {
  /// [G * H, I] in the first layer, and [G * H, D * H] in the others.
  Tensor<T> weight_ih{};
  /// [G * H, H].
  Tensor<T> weight_hh{};
  /// [G * H], each optional.
  Tensor<T> bias_ih{};
  Tensor<T> bias_hh{};
};

namespace detail {

struct RnnShapes {
  Dims output;
  Dims state;
  Dims saved;
};

Result<Dims> rnn_shape(Dims RnnShapes::* which, const RnnParameters& given, const TensorRef& x,
                       const TensorRef& first_weight_hh);

template <class Rnn>
RnnParameters rnn_parameters(const Rnn& request) {
  return {.cell = request.cell,
          .directions = request.bidirectional ? 2 : 1,
          .weight_sets = std::ssize(request.weights),
          .dropout = request.dropout};
}

}  // namespace detail

template <FloatingOrAny T>
struct RnnForward {
  RnnCell cell = RnnCell::lstm;
  /// [S, B, I]. For batch-first data, `permute` x and y.
  Tensor<T> x{};
  /// L * D of them: layer 0, then layer 0 reversed if `bidirectional`, then layer 1, and so on.
  std::vector<RnnWeights<T>> weights{};
  /// [S, B, D * H]: the last layer's h at each step.
  Tensor<T> y{};
  bool bidirectional = false;
  /// [B], optional: each sequence's number of steps, clamped to [0, S]. Past it, x is ignored and y
  /// is 0.
  Tensor<std::int32_t> lengths{};
  /// The initial states, [L * D, B, H]. One that is left out is zeros. Only an LSTM has c.
  Tensor<T> h0{};
  Tensor<T> c0{};
  /// The final states, of the same shape and each optional. They may be h0 and c0 themselves.
  Tensor<T> hn{};
  Tensor<T> cn{};
  /// The probability of dropping an output of any layer but the last. Leave it at 0 for inference.
  double dropout = 0;
  /// The mask is that of a `DropoutForward` over [L - 1, S, B, D * H] with this seed and offset.
  std::uint64_t seed = 0;
  std::uint64_t offset = 0;
  /// Gets what `RnnBackward` needs; leave it out for inference. It has `saved_shape()`, no gaps,
  /// and an offset that is a multiple of 16.
  Tensor<std::uint8_t> saved{};

  /// Each needs only `cell`, `x`, `weights` and `bidirectional`.
  [[nodiscard]] Result<Dims> output_shape() const { return shape(&detail::RnnShapes::output); }
  [[nodiscard]] Result<Dims> state_shape() const { return shape(&detail::RnnShapes::state); }
  [[nodiscard]] Result<Dims> saved_shape() const { return shape(&detail::RnnShapes::saved); }

 private:
  [[nodiscard]] Result<Dims> shape(Dims detail::RnnShapes::* which) const {
    const Tensor<T> first = weights.empty() ? Tensor<T>() : weights[0].weight_hh;
    return detail::rnn_shape(which, detail::rnn_parameters(*this), detail::Tensors::ref(x),
                             detail::Tensors::ref(first));
  }
};

/// The gradients of an `RnnForward`. Fields that both have must be the same in both. Every gradient
/// is optional: one that is read then counts as zeros. Those that are written are not added to.
template <FloatingOrAny T>
struct RnnBackward {
  RnnCell cell = RnnCell::lstm;
  Tensor<T> x{};
  std::vector<RnnWeights<T>> weights{};
  /// As the forward pass left it. It is only read.
  Tensor<std::uint8_t> saved{};
  /// Ignored past each length.
  Tensor<T> dy{};
  /// 0 past each length.
  Tensor<T> dx{};
  /// None, or one for each of `weights`.
  std::vector<RnnWeights<T>> dweights{};
  bool bidirectional = false;
  Tensor<std::int32_t> lengths{};
  /// Read.
  Tensor<T> dhn{};
  Tensor<T> dcn{};
  /// Written. They may be dhn and dcn themselves.
  Tensor<T> dh0{};
  Tensor<T> dc0{};
  double dropout = 0;
  std::uint64_t seed = 0;
  std::uint64_t offset = 0;
};

namespace detail {

extern const RequestKind rnn_forward_kind;
extern const RequestKind rnn_backward_kind;

/// `fields` are in the order of `rnn::Slot`, from x on.
Future<void> submit_rnn(SubmitQueue& queue, const RequestKind& kind, std::vector<Field> fields,
                        const RnnParameters& given, std::uint64_t seed, std::uint64_t offset);

/// All count as optional here, so that the request's own check can say which one is missing.
template <FloatingOrAny T>
void add_weights(std::vector<Field>& fields, std::vector<RnnWeights<T>>& weights) {
  for (RnnWeights<T>& set : weights) {
    fields.insert(fields.end(), {reads("a weight_ih", set.weight_ih).optional(),
                                 reads("a weight_hh", set.weight_hh).optional(),
                                 reads("a bias_ih", set.bias_ih).optional(),
                                 reads("a bias_hh", set.bias_hh).optional()});
  }
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, RnnForward<T>& request) {
  std::vector fields{reads("x", request.x),
                     writes("y", request.y),
                     reads("lengths", request.lengths).optional(),
                     reads("h0", request.h0).optional().in_place(),
                     reads("c0", request.c0).optional().in_place(),
                     writes("hn", request.hn).optional(),
                     writes("cn", request.cn).optional(),
                     writes("saved", request.saved).optional()};
  add_weights(fields, request.weights);
  return submit_rnn(queue, rnn_forward_kind, std::move(fields), rnn_parameters(request),
                    request.seed, request.offset);
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, RnnBackward<T>& request) {
  std::vector fields{reads("x", request.x),
                     reads("dy", request.dy).optional(),
                     reads("lengths", request.lengths).optional(),
                     writes("dh0", request.dh0).optional(),
                     writes("dc0", request.dc0).optional(),
                     reads("dhn", request.dhn).optional().in_place(),
                     reads("dcn", request.dcn).optional().in_place(),
                     reads("saved", request.saved),
                     writes("dx", request.dx).optional()};
  add_weights(fields, request.weights);
  for (RnnWeights<T>& set : request.dweights) {
    fields.insert(fields.end(), {writes("a weight_ih of dweights", set.weight_ih).optional(),
                                 writes("a weight_hh of dweights", set.weight_hh).optional(),
                                 writes("a bias_ih of dweights", set.bias_ih).optional(),
                                 writes("a bias_hh of dweights", set.bias_hh).optional()});
  }
  RnnParameters given = rnn_parameters(request);
  given.gradient_sets = std::ssize(request.dweights);
  return submit_rnn(queue, rnn_backward_kind, std::move(fields), given, request.seed,
                    request.offset);
}

}  // namespace detail
}  // namespace cuactor
