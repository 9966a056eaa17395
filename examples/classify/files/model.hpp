#pragma once

#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "files/preprocessor.hpp"
#include "files/resnet_model.hpp"
#include "files/vit_model.hpp"

namespace classify {

/// An image classifier as transformers saves it, in host memory.
struct Model {
  Preprocessor preprocessor{};
  std::vector<std::string> labels{};
  /// By the config's `model_type`.
  std::variant<ResNetModel, VitModel> network{};

  /// Reads a folder from `find_classifier`. Throws `InputError`.
  static Model read(const std::filesystem::path& folder);
};

}  // namespace classify
