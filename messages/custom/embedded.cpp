#include <algorithm>
#include <optional>
#include <tuple>

#include <cuactor/base/status.hpp>
#include <cuactor/device/code/architecture.hpp>
#include <cuactor/messages/custom/embedded.hpp>

namespace cuactor {
namespace {

using detail::Architecture;

/// Machine code before PTX, then the newest, then the one that may use the most features.
auto preference(const Architecture& architecture) {
  return std::tuple(!architecture.is_ptx, architecture.number, architecture.suffix == 'a',
                    architecture.suffix == 'f');
}

std::string reason_for(const Artifact& artifact, const Architecture& architecture, int device) {
  if (architecture.is_ptx) {
    return fmt::format("no CUBIN of {} runs on sm_{}, so the driver compiles its PTX for {}",
                       artifact.module, device, artifact.architecture);
  }
  if (architecture.number == device) {
    return fmt::format("{} has a CUBIN for {}, the device's own architecture", artifact.module,
                       artifact.architecture);
  }
  return fmt::format("{} has no CUBIN for sm_{}, and {} is the nearest earlier one that runs there",
                     artifact.module, device, artifact.architecture);
}

}  // namespace

std::vector<std::string> EmbeddedKernels::modules() const {
  std::vector<std::string> names;
  for (const detail::EmbeddedImage& image : images_) {
    if (std::ranges::find(names, image.module) == names.end()) {
      names.emplace_back(image.module);
    }
  }
  return names;
}

std::vector<Artifact> EmbeddedKernels::manifest() const {
  std::vector<Artifact> artifacts;
  artifacts.reserve(images_.size());
  for (const detail::EmbeddedImage& image : images_) {
    artifacts.push_back(
        {std::string(image.module), std::string(image.architecture), image.bytes.size()});
  }
  return artifacts;
}

Result<ArtifactChoice> EmbeddedKernels::choose(std::string_view module,
                                               int compute_capability) const {
  std::vector<std::string> offered;
  std::optional<Architecture> best;
  Artifact chosen;
  for (const Artifact& artifact : manifest()) {
    if (artifact.module != module) {
      continue;
    }
    offered.push_back(artifact.architecture);
    const auto architecture = Architecture::parse(artifact.architecture);
    if (architecture && architecture->runs_on(compute_capability) &&
        (!best || preference(*architecture) > preference(*best))) {
      best = architecture;
      chosen = artifact;
    }
  }
  if (offered.empty()) {
    return detail::failure(ErrorCode::unknown_kernel,
                           "EmbeddedKernels: there is no module {}; there are: {}", module,
                           fmt::join(modules(), ", "));
  }
  if (!best) {
    return detail::failure(ErrorCode::missing_artifact,
                           "EmbeddedKernels: {} has nothing that runs on sm_{}; it has: {}", module,
                           compute_capability, fmt::join(offered, ", "));
  }
  return ArtifactChoice{chosen, reason_for(chosen, *best, compute_capability)};
}

}  // namespace cuactor
