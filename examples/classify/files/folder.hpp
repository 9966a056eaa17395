#pragma once

#include <filesystem>
#include <string>

#include "common/hub.hpp"
#include "files/input.hpp"

namespace classify {

inline constexpr const char* default_model = "microsoft/resnet-50";

using examples::config_file;
using examples::index_file;
using examples::weights_file;
inline constexpr const char* preprocessor_file = "preprocessor_config.json";

/// The folder of a classifier, given as a folder or as a name on the hub. Throws `InputError`.
std::filesystem::path find_classifier(const std::string& model,
                                      const examples::Hub& hub = examples::Hub::from_environment());

/// Whether the config is that of a ViT, and not a ResNet. Throws `InputError` if it is neither.
bool is_vit_config(const Json& config);

}  // namespace classify
