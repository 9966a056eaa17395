#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include <cuactor/models.hpp>

namespace run {

/// The command line.
struct Options {
  std::filesystem::path model{};
  std::string backend = "auto";
  cuactor::ModelOptions model_options{};
  /// Both by the input's name.
  std::map<std::string, std::filesystem::path> inputs{};
  std::map<std::string, cuactor::Dims> shapes{};
  std::optional<std::filesystem::path> output{};
  bool bench = false;
  bool steps = false;
};

}  // namespace run
