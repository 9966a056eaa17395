#pragma once

// Kernels that were compiled with the program. docs/kernels.md has the whole story.

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <cuactor/base/result.hpp>

namespace cuactor {

namespace detail {
class Loader;

/// What `cuactor_embed_kernels` writes for one artifact.
struct EmbeddedImage {
  std::string_view module;
  std::string_view architecture;
  /// Empty where cuactor was built without CUDA.
  std::span<const unsigned char> bytes{};
  /// The lines of its PTX that declare the kernels.
  std::span<const unsigned char> declarations{};
};
}  // namespace detail

/// One module, compiled for one architecture.
struct Artifact {
  /// The name of its `.cu` file, without the extension.
  std::string module{};
  /// "sm_90" for a CUBIN, or "compute_90" for PTX.
  std::string architecture{};
  std::size_t bytes = 0;
};

struct ArtifactChoice {
  Artifact artifact{};
  /// Why this one, as a sentence.
  std::string reason{};
};

/// The modules of one call of the CMake function `cuactor_embed_kernels`, for `Device::load`.
/// Thread-safe and cheap to copy. None of its calls needs a device.
class EmbeddedKernels {
 public:
  /// For the generated code, whose images are static.
  explicit EmbeddedKernels(std::span<const detail::EmbeddedImage> images) : images_(images) {}

  [[nodiscard]] std::vector<std::string> modules() const;
  [[nodiscard]] std::vector<Artifact> manifest() const;
  /// The CUBIN of that architecture, else the nearest earlier one of the same major version, else
  /// the newest PTX that fits. Fails with `unknown_kernel` or `missing_artifact`.
  [[nodiscard]] Result<ArtifactChoice> choose(std::string_view module,
                                              int compute_capability) const;

 private:
  friend detail::Loader;

  std::span<const detail::EmbeddedImage> images_;
};

}  // namespace cuactor
