#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "models.hpp"

namespace cuactor::bench {

std::vector<float> random_floats(std::int64_t count, float scale, std::uint32_t seed) {
  std::mt19937 engine(seed);
  std::uniform_real_distribution<float> uniform(-scale, scale);
  std::vector<float> values(static_cast<std::size_t>(count));
  std::ranges::generate(values, [&] { return uniform(engine); });
  return values;
}

classify::Model random_resnet50() {
  std::uint32_t seed = 0;
  const auto weights = [&](std::int64_t outputs, std::int64_t fan_in) {
    return random_floats(outputs * fan_in, std::sqrt(3.0F / static_cast<float>(fan_in)), ++seed);
  };
  const auto convolution = [&](std::int64_t outputs, std::int64_t inputs, std::int64_t window,
                               std::int64_t stride) {
    return classify::FoldedConvolution{outputs,
                                       inputs,
                                       window,
                                       stride,
                                       weights(outputs, inputs * window * window),
                                       random_floats(outputs, 0.1F, ++seed)};
  };
  classify::ResNetModel network{.stem = convolution(64, 3, 7, 2)};
  std::int64_t inputs = 64;
  for (const auto& [width, depth] : {std::pair(64, 3), {128, 4}, {256, 6}, {512, 3}}) {
    for (int index = 0; index < depth; ++index) {
      const std::int64_t stride = index == 0 && width > 64 ? 2 : 1;
      const std::int64_t outputs = std::int64_t{4} * width;
      auto& block = network.blocks.emplace_back();
      block.layers = {convolution(width, inputs, 1, 1), convolution(width, width, 3, stride),
                      convolution(outputs, width, 1, 1)};
      if (index == 0) {
        block.shortcut = convolution(outputs, inputs, 1, stride);
      }
      inputs = outputs;
    }
  }
  network.head_weights = weights(1000, inputs);
  network.head_bias = random_floats(1000, 0.1F, ++seed);
  return {.network = std::move(network)};
}

classify::Model random_vit() {
  classify::VitModel network;
  const std::int64_t width = network.width;
  std::uint32_t seed = 0;
  const auto linear = [&](std::int64_t outputs, std::int64_t inputs) {
    return classify::Affine{
        random_floats(outputs * inputs, std::sqrt(3.0F / static_cast<float>(inputs)), ++seed),
        random_floats(outputs, 0.1F, ++seed)};
  };
  const auto norm = [&] {
    return classify::Affine{random_floats(width, 1.7F, ++seed), random_floats(width, 0.1F, ++seed)};
  };
  network.patch_weights = linear(width, 3 * network.patch_size * network.patch_size).weights;
  network.positions = random_floats(network.tokens() * width, 1, ++seed);
  for (int layer = 0; layer < 12; ++layer) {
    network.layers.push_back({norm(), linear(3 * width, width), linear(width, width), norm(),
                              linear(4 * width, width), linear(width, 4 * width)});
  }
  network.final_norm = norm();
  network.head = linear(1000, width);
  return {.network = std::move(network)};
}

}  // namespace cuactor::bench
