#pragma once

#include <filesystem>
#include <string>

#include "common/hub.hpp"

namespace classify {

inline constexpr const char* default_model = "microsoft/resnet-50";

using examples::config_file;
using examples::weights_file;
inline constexpr const char* preprocessor_file = "preprocessor_config.json";

/// The folder of a classifier, given as a folder or as a name on the hub. Throws `InputError`.
inline std::filesystem::path find_classifier(const std::string& model) {
  return examples::find_model(model, {config_file, preprocessor_file});
}

}  // namespace classify
