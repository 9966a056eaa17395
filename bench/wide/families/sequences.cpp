#include <fmt/core.h>

#include "families.hpp"
#include "workload.hpp"

namespace cuactor::bench::wide {
namespace {

/// An input of [batch, heads, tokens, size]. In the layout `bshd`, a token's heads lie side by
/// side.
AnyTensor by_head(const Workload& work, std::string_view name, const Dims& shape) {
  if (work.row.layout != "bshd") {
    return work.input(name, shape);
  }
  return work.input(name, {shape[0], shape[2], shape[1], shape[3]}).permute({0, 2, 1, 3});
}

/// For each entry of the batch, from `least` to `most`.
AnyTensor sequence_lengths(const Workload& work, std::int64_t batch, std::int64_t least,
                           std::int64_t most) {
  return work.input("lengths", {batch},
                    {static_cast<double>(least), static_cast<double>(most + 1), DType::i32});
}

void add_mask(const Workload& work, AttentionForward<Any>& request) {
  const std::string mask = work.row.text("mask", "none");
  const Dims q = request.q.shape();
  const std::int64_t keys = request.k.shape()[2];
  if (mask == "causal") {
    request.mask = AttentionMask::causal(Anchor::top_left);
  } else if (mask == "window") {
    request.mask = AttentionMask::window(Anchor::top_left, work.row.integer("window") - 1, 0);
  } else if (mask == "bias") {
    request.bias = work.input("bias", {1, q[1], q[2], keys});
  } else if (mask == "lengths") {
    // PyTorch takes no lengths. Nearly full ones give both sides the same work.
    request.key_lengths = sequence_lengths(work, q[0], keys - 3, keys).as<std::int32_t>();
  } else if (mask == "boolean" || mask == "padding") {
    const Tensor<Boolean> seen = work.gpu.compute(
        Compare<Any>{.op = CompareOp::less,
                     .a = work.gpu.compute(Range<std::int32_t>{.limit = keys}),
                     .b = sequence_lengths(work, q[0], keys / 2, keys).reshape({-1, 1, 1, 1})});
    if (mask == "boolean") {
      request.boolean_mask = seen;
    } else {
      request.bias = work.gpu.uninitialized(work.dtype, seen.shape());
      work.gpu.send(Where<Any>{.condition = seen, .a = 0, .b = -8192, .y = request.bias});
    }
  }
}

void attention(Workload& work) {
  const Row& row = work.row;
  const Dims shape = row.dims("q");
  const Dims keys = row.has("k") ? row.dims("k") : shape;
  AttentionForward<Any> forward{.q = by_head(work, "q", shape),
                                .k = by_head(work, "k", keys),
                                .v = by_head(work, "v", keys),
                                .dropout = row.number("dropout", "0")};
  add_mask(work, forward);
  if (work.is_forward()) {
    work.time_y(forward);
    return;
  }
  forward.log_sum_exp =
      work.gpu.uninitialized(work.statistic(), forward.statistics_shape().value());
  forward.y = work.gpu.compute(forward);
  if (row.direction == "both") {
    work.time(forward);
  }
  work.time(AttentionBackward<Any>{.q = forward.q,
                                   .k = forward.k,
                                   .v = forward.v,
                                   .y = forward.y,
                                   .log_sum_exp = forward.log_sum_exp,
                                   .dy = by_head(work, "dy", shape),
                                   .dq = work.output_like(forward.q),
                                   .dk = work.output_like(forward.k),
                                   .dv = work.output_like(forward.v),
                                   .mask = forward.mask,
                                   .bias = forward.bias,
                                   .key_lengths = forward.key_lengths,
                                   .dropout = forward.dropout});
}

/// Each has the name of PyTorch's parameter.
std::vector<RnnWeights<Any>> rnn_weights(const Workload& work, std::int64_t gates) {
  const Row& row = work.row;
  const std::int64_t hidden = row.integer("hidden");
  const std::int64_t directions = row.has("bidirectional") ? 2 : 1;
  std::vector<RnnWeights<Any>> sets;
  for (std::int64_t set = 0; set < row.integer("layers", "1") * directions; ++set) {
    const auto make = [&](const char* name, const Dims& shape) {
      const char* suffix = set % directions == 0 ? "" : "_reverse";
      return work.weights(fmt::format("{}_l{}{}", name, set / directions, suffix), shape, hidden);
    };
    const std::int64_t width = set < directions ? row.dims("x")[2] : directions * hidden;
    sets.push_back({make("weight_ih", {gates * hidden, width}),
                    make("weight_hh", {gates * hidden, hidden}), make("bias_ih", {gates * hidden}),
                    make("bias_hh", {gates * hidden})});
  }
  return sets;
}

void rnn(Workload& work) {
  const auto [cell, gates] = choose<std::pair<RnnCell, int>>(
      work.row.text("cell"),
      {{"lstm", {RnnCell::lstm, 4}}, {"gru", {RnnCell::gru, 3}}, {"tanh", {RnnCell::tanh, 1}}});
  RnnForward<Any> forward{.cell = cell,
                          .x = work.input("x"),
                          .weights = rnn_weights(work, gates),
                          .bidirectional = work.row.has("bidirectional")};
  if (work.is_forward()) {
    work.time_y(forward);
    return;
  }
  forward.saved = work.gpu.uninitialized<std::uint8_t>(forward.saved_shape().value());
  RnnBackward<Any> backward{.cell = cell,
                            .x = forward.x,
                            .weights = forward.weights,
                            .saved = forward.saved,
                            .dy = work.input("dy", work.gpu.compute(forward).shape()),
                            .dx = work.output_like(forward.x),
                            .bidirectional = forward.bidirectional};
  for (const RnnWeights<Any>& set : forward.weights) {
    backward.dweights.push_back({work.output_like(set.weight_ih), work.output_like(set.weight_hh),
                                 work.output_like(set.bias_ih), work.output_like(set.bias_hh)});
  }
  work.time(backward);
}

void rotary(Workload& work) {
  const Dims shape = work.row.dims("x");
  const Dims angles{shape[2], shape[3] / 2};
  work.time_y(RotaryEmbedding<Any>{.x = by_head(work, "x", shape),
                                   .cos = work.input("cos", angles, {-1, 1}),
                                   .sin = work.input("sin", angles, {-1, 1}),
                                   .interleaved = work.row.has("interleaved")});
}

/// The tokens go to the end of the cache.
void append(Workload& work) {
  const AnyTensor x = by_head(work, "x", work.row.dims("x"));
  const AnyTensor cache = work.gpu.zeros(work.dtype, work.row.dims("cache"));
  const std::int64_t capacity = cache.shape()[2];
  const std::int64_t position = capacity - x.shape()[2];
  work.outputs = {cache.slice(2, position, capacity)};
  work.time(AppendToCache<Any>{.x = x,
                               .cache = cache,
                               .positions = work.gpu.upload<std::int64_t>({1}, {position}),
                               .status = index_status(work.gpu)});
}

/// The two sides draw different tokens, but their logits must be about as high.
void sample(Workload& work) {
  const Row& row = work.row;
  const AnyTensor logits = work.input("x", row.dims("x"), {-16, 16});
  work.time_y(Sample<Any>{.logits = logits,
                          .temperature = row.number("temperature", "1"),
                          .top_k = row.integer("top_k", "0"),
                          .top_p = row.number("top_p", "1")});
  work.compared = [gpu = work.gpu, logits, tokens = work.outputs.front().reshape({-1, 1})] {
    return std::vector{gpu.compute(GatherElements<Any>{
        .x = logits, .indices = tokens, .status = index_status(gpu), .axis = 1})};
  };
}

}  // namespace

Families sequence_families() {
  return {{"attention", attention},
          {"rnn", rnn},
          {"rotary", rotary},
          {"append", append},
          {"sample", sample}};
}

}  // namespace cuactor::bench::wide
