#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include <cuactor/cuactor.hpp>

#include "files/input.hpp"

namespace classify {

/// A linear layer, whose weights are [outputs, inputs], or a layer norm, whose weights are its
/// scale. The bias has one element per output.
struct Affine {
  std::vector<float> weights{};
  std::vector<float> bias{};
};

/// x += projection(attention(qkv(attention_norm(x)))), and then
/// x += contraction(activation(expansion(mlp_norm(x)))).
template <class Layer>
struct EncoderLayer {
  Layer attention_norm{};
  /// The outputs are all the queries, then the keys, then the values.
  Layer qkv{};
  Layer projection{};
  Layer mlp_norm{};
  Layer expansion{};
  Layer contraction{};
};

/// The network of transformers' `ViTForImageClassification`, in host memory. The defaults are those
/// of its `ViTConfig`.
struct VitModel {
  std::int64_t image_size = 224;
  std::int64_t patch_size = 16;
  std::int64_t width = 768;
  std::int64_t heads = 12;
  double epsilon = 1e-12;
  cuactor::Activation activation = cuactor::Activation::gelu;

  /// [width, 3, patch_size, patch_size]
  std::vector<float> patch_weights{};
  /// [tokens, width]: the position embeddings, with the class token added to the first, and the
  /// patches' bias to the others.
  std::vector<float> positions{};
  std::vector<EncoderLayer<Affine>> layers{};
  Affine final_norm{};
  Affine head{};

  /// The number of patches along a side.
  [[nodiscard]] std::int64_t grid() const { return image_size / patch_size; }
  [[nodiscard]] std::int64_t tokens() const { return 1 + (grid() * grid()); }

  /// Throws `InputError`.
  static VitModel read(const Json& config, const std::filesystem::path& folder,
                       std::int64_t classes);
};

}  // namespace classify
