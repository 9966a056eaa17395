#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <cuactor/cuactor.hpp>
#include <cuactor/models.hpp>

#include "config.hpp"
#include "stacked_weights.hpp"

namespace generate {

using cuactor::AnyTensor;
using cuactor::Sender;
using cuactor::Tensor;

/// The keys and values of the tokens that a model has seen, so that it need not compute them again.
struct KvCache {
  /// Both are [layers, rows, key heads, context, head size], with a row for each conversation.
  AnyTensor keys{};
  AnyTensor values{};
  /// Of the rotary angles at each of its positions: [context, head size / 2].
  Tensor<float> cos{}, sin{};

  /// A view of one conversation's part.
  [[nodiscard]] KvCache row(std::int64_t index) const {
    return {keys.slice(1, index, index + 1), values.slice(1, index, index + 1), cos, sin};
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
    /// Adds the result to `sum`, in place.
    void add_to(const Sender& gpu, const AnyTensor& x, const AnyTensor& sum) const;
  };

  /// Products that read the same input are one product, since each launch takes time.
  struct Layer {
    AnyTensor attention_norm{};
    Linear query_key_value{}, output{};
    /// Set only in Qwen3, which normalises each head.
    AnyTensor query_norm{}, key_norm{};
    AnyTensor feed_forward_norm{};
    Linear gate_up{}, down{};
  };

  [[nodiscard]] Layer take_layer(const cuactor::Weights& weights, std::int64_t index);

  [[nodiscard]] AnyTensor normalise(const Sender& gpu, const AnyTensor& x,
                                    const AnyTensor& scale) const;
  /// `lengths` is how many tokens each row has, the new ones included.
  [[nodiscard]] AnyTensor attend(const Sender& gpu, const AnyTensor& x, std::int64_t index,
                                 const Batch& batch, const Tensor<std::int32_t>& lengths) const;

  Config config_;
  StackedWeights stacked_;
  AnyTensor embeddings_;
  std::vector<Layer> layers_;
  AnyTensor final_norm_;
  AnyTensor unembedding_;
};

}  // namespace generate
