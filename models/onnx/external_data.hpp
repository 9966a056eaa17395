#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include <cuactor/models/files/shared_bytes.hpp>

namespace cuactor::detail::onnx {

/// Where a tensor's bytes lie, as the model spells it.
struct ExternalPlace {
  std::string_view location{};
  std::string_view offset{};
  std::string_view length{};
};

/// The files beside a model that hold its tensors. Each is mapped once, when it is first named.
class ExternalData {
 public:
  /// `model` is the model's own file. One from memory has neither that nor a folder.
  ExternalData(std::optional<std::filesystem::path> folder, std::filesystem::path model,
               std::size_t most_files)
      : folder_(std::move(folder)), model_(std::move(model)), most_files_(most_files) {}

  /// `needed` is the tensor's size, which counts if `place` has no length. An error is to follow
  /// the tensor's name.
  Result<SharedBytes> find(const ExternalPlace& place, std::size_t needed);

 private:
  Result<SharedBytes> open(std::string_view location);
  [[nodiscard]] bool leads_elsewhere(const std::filesystem::path& path) const;

  std::optional<std::filesystem::path> folder_;
  std::filesystem::path model_;
  std::size_t most_files_;
  std::map<std::filesystem::path, SharedBytes> files_;
};

}  // namespace cuactor::detail::onnx
