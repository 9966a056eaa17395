#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "files/input.hpp"

namespace classify {

/// A square convolution, padded by half its window, with its batch norm folded in.
struct FoldedConvolution {
  std::int64_t outputs = 0;
  std::int64_t inputs = 0;
  std::int64_t window = 0;
  std::int64_t stride = 0;
  /// [outputs, inputs, window, window]
  std::vector<float> weights{};
  std::vector<float> bias{};
};

/// relu(layers(x) + shortcut(x)), with a relu between the layers. No shortcut stands for x itself.
template <class Convolution>
struct ResidualBlock {
  std::vector<Convolution> layers{};
  std::optional<Convolution> shortcut{};
};

/// The network of transformers' `ResNetForImageClassification`, in host memory.
struct ResNetModel {
  FoldedConvolution stem{};
  std::vector<ResidualBlock<FoldedConvolution>> blocks{};
  /// [classes, features]
  std::vector<float> head_weights{};
  std::vector<float> head_bias{};

  /// Throws `InputError`.
  static ResNetModel read(const Json& config, const std::filesystem::path& folder,
                          std::int64_t classes);
};

}  // namespace classify
