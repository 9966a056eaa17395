#pragma once

#include <cstdint>
#include <vector>

#include "files/model.hpp"

namespace cuactor::bench {

/// Seeded values, uniform in [-scale, scale).
std::vector<float> random_floats(std::int64_t count, float scale, std::uint32_t seed);

/// ResNet-50's architecture, with seeded weights that keep its activations near 1.
classify::Model random_resnet50();
/// The same for ViT-B/16.
classify::Model random_vit();

}  // namespace cuactor::bench
