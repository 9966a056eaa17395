#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <cuactor/cuactor.hpp>
#include <cuactor/models.hpp>

#include "config.hpp"

namespace generate {

using cuactor::AnyTensor;
using cuactor::Sender;
using cuactor::Tensor;

/// The keys and values of the tokens that a model has seen, so that it need not compute them again.
/// Both are [layers, rows, key heads, context, head size], with a row for each conversation.
struct KvCache {
  AnyTensor keys{};
  AnyTensor values{};

  /// A view of one conversation's part.
  [[nodiscard]] KvCache row(std::int64_t index) const {
    return {keys.slice(1, index, index + 1), values.slice(1, index, index + 1)};
  }
};

/// Some new tokens for each row of a cache.
struct Batch {
  /// [rows, tokens]
  Tensor<Token> tokens{};
  /// [rows]: how many tokens each row of the cache holds already. The new ones go after those.
  Tensor<std::int32_t> starts{};
  KvCache cache{};
  /// Where the device reports a token or position that is out of range.
  Tensor<std::int64_t> status{};
};

/// A Llama-style transformer, with its weights on a device. Its functions only send requests, so
/// they work the same on a stream and in the recording of a graph.
class Llama {
 public:
  /// Loads the weights as `dtype`, and waits for that. They outlast restarts of the device.
  Llama(const cuactor::Device& gpu, const std::filesystem::path& folder, cuactor::DType dtype);

  [[nodiscard]] const Config& config() const { return config_; }
  [[nodiscard]] KvCache make_cache(const Sender& gpu, std::int64_t rows,
                                   std::int64_t context) const;

  /// Runs all layers and adds the tokens to the cache. Gives [rows, tokens, width].
  [[nodiscard]] AnyTensor forward(const Sender& gpu, const Batch& batch) const;
  /// From the result of `forward`, the score of each possible next token: [rows, tokens,
  /// vocabulary], in f32.
  [[nodiscard]] Tensor<float> logits(const Sender& gpu, const AnyTensor& hidden) const;

 private:
  struct Linear {
    /// [inputs, outputs]
    AnyTensor weight{};
    /// Not set in most models.
    AnyTensor bias{};

    AnyTensor operator()(const Sender& gpu, const AnyTensor& x) const;
  };

  struct Layer {
    AnyTensor attention_norm{};
    Linear query{}, key{}, value{}, output{};
    /// Set only in Qwen3, which normalises each head.
    AnyTensor query_norm{}, key_norm{};
    AnyTensor feed_forward_norm{};
    Linear gate{}, up{}, down{};
  };

  /// What all layers need to know about where a batch's tokens stand.
  struct Positions {
    /// Of the rotary angles: [rows, tokens, head size / 2].
    Tensor<float> cos{}, sin{};
    /// [rows]: how many tokens each row has, the new ones included.
    Tensor<std::int32_t> lengths{};
  };

  [[nodiscard]] Layer take_layer(const cuactor::Weights& weights, std::int64_t index) const;

  [[nodiscard]] Positions locate(const Sender& gpu, const Batch& batch) const;
  [[nodiscard]] AnyTensor normalise(const Sender& gpu, const AnyTensor& x,
                                    const AnyTensor& scale) const;
  [[nodiscard]] AnyTensor attend(const Sender& gpu, const AnyTensor& x, std::int64_t index,
                                 const Batch& batch, const Positions& positions) const;

  Config config_;
  AnyTensor embeddings_;
  std::vector<Layer> layers_;
  AnyTensor final_norm_;
  AnyTensor unembedding_;
};

}  // namespace generate
