#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "llama.hpp"

namespace generate {

/// How the next token is drawn. See `cuactor::Sample`.
struct Sampling {
  /// 0 always takes the likeliest token, which is called greedy.
  double temperature = 0;
  std::int64_t top_k = 0;
  double top_p = 1;
  std::uint64_t seed = 0;
};

struct DecoderOptions {
  /// How many conversations are decoded at once.
  std::int64_t rows = 1;
  /// The most tokens that each can have.
  std::int64_t context = 2048;
  Sampling sampling{};
};

/// All that is on the device beside the weights: a KV cache, and the graph of one decoding step.
/// A restart of the device makes it stale. Its functions throw `cuactor::Exception`.
class Decoder {
 public:
  /// `model` must outlive this.
  Decoder(const cuactor::Device& gpu, const Llama& model, const DecoderOptions& options);

  /// Puts a conversation's first tokens into a row of the cache. It does not wait, so a failure
  /// shows in the next step.
  void prefill(std::int64_t row, std::span<const Token> tokens) const;

  /// Gives each row one more token, at a position of its own, and draws the token after that.
  [[nodiscard]] std::vector<Token> step(const std::vector<Token>& tokens,
                                        const std::vector<std::int32_t>& positions) const;

 private:
  cuactor::Device gpu_;
  const Llama* model_;
  std::int64_t rows_;
  /// A step takes one copy each way. In go the rows' tokens, and then their positions: [2, rows].
  Tensor<std::int32_t> inputs_;
  /// Out come the rows' next tokens, and then the batch's status.
  Tensor<std::int64_t> outputs_;
  /// [1]
  Tensor<std::int64_t> seed_;
  /// What the graph runs on.
  Batch batch_;
  cuactor::Graph graph_;
};

}  // namespace generate
