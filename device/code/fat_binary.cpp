#include <sstream>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cuactor/base/status.hpp>
#include <cuactor/device/code/architecture.hpp>
#include <cuactor/device/code/fat_binary.hpp>

namespace cuactor::detail {
namespace {

/// Turing. cmake/architectures.cmake has the same number.
constexpr int oldest_supported_capability = 75;

/// The names that start with `prefix`: "sm_" for machine code, or "compute_" for PTX.
std::vector<std::string> architectures_named(std::string_view prefix, std::string_view list) {
  std::vector<std::string> names;
  std::istringstream words{std::string(list)};
  for (std::string name; words >> name;) {
    if (name.starts_with(prefix)) {
      names.push_back(name);
    }
  }
  return names;
}

std::optional<std::string> newest_that_runs(const std::vector<std::string>& names,
                                            int compute_capability) {
  std::optional<std::string> newest;
  int newest_number = 0;
  for (const std::string& name : names) {
    const std::optional<Architecture> architecture = Architecture::parse(name);
    if (architecture && architecture->runs_on(compute_capability) &&
        architecture->number > newest_number) {
      newest = name;
      newest_number = architecture->number;
    }
  }
  return newest;
}

/// How to get machine code for the card, as the end of a sentence.
std::string machine_code_advice(int compute_capability, bool has_machine_code) {
  if (has_machine_code) {
    return "unset CUDA_FORCE_PTX_JIT";
  }
  if (compute_capability < oldest_supported_capability) {
    return fmt::format("use a GPU of sm_{} (Turing) or newer, the oldest that cuactor supports",
                       oldest_supported_capability);
  }
  return fmt::format(
      "build cuactor with -DCMAKE_CUDA_ARCHITECTURES={}, using a CUDA toolkit that knows this GPU",
      compute_capability);
}

}  // namespace

Result<ImageChoice> FatBinary::choose(const LoadTarget& target) const {
  if (architectures.empty()) {
    return ImageChoice{.architecture = "unknown"};
  }
  const int card = target.compute_capability;
  const auto machine_code = newest_that_runs(architectures_named("sm_", architectures), card);
  if (machine_code && !target.forces_ptx) {
    return ImageChoice{.architecture = *machine_code};
  }

  const std::string problem = fmt::format(
      "{} machine code for this GPU (sm_{})",
      machine_code ? "CUDA_FORCE_PTX_JIT rules out cuactor's" : "this build of cuactor has no",
      card);
  const std::string advice = machine_code_advice(card, machine_code.has_value());
  const auto ptx = newest_that_runs(architectures_named("compute_", architectures), card);
  if (!ptx) {
    return failure(ErrorCode::unsupported,
                   "{}, and there is no PTX that suits it. The build has {}. To fix this, {}",
                   problem, describe(), advice);
  }
  if (target.disables_ptx) {
    return failure(ErrorCode::unsupported,
                   "{}, and CUDA_DISABLE_PTX_JIT rules out its PTX. Unset that, or {}", problem,
                   advice);
  }
  if (target.driver_version < toolkit_version) {
    return failure(ErrorCode::unsupported,
                   "{0}, and the driver, which is for CUDA {1}, cannot compile PTX from CUDA {2}. "
                   "Install a driver for CUDA {2} or later, or {3}",
                   problem, cuda_version_text(target.driver_version),
                   cuda_version_text(toolkit_version), advice);
  }
  return ImageChoice{
      .architecture = *ptx,
      .slow_start_notice = fmt::format(
          "{}, so the driver must compile its PTX ({}). That can take minutes, unless the driver's "
          "cache (CUDA_CACHE_PATH, by default ~/.nv/ComputeCache) holds the result from an earlier "
          "run. To avoid it, {}",
          problem, *ptx, advice)};
}

std::string FatBinary::describe() const {
  if (architectures.empty()) {
    return "the architectures that nvcc's own flags chose";
  }
  const auto part = [&](std::string_view kind, std::string_view prefix) {
    const std::vector<std::string> names = architectures_named(prefix, architectures);
    return names.empty() ? fmt::format("no {}", kind)
                         : fmt::format("{} for {}", kind, fmt::join(names, ", "));
  };
  return fmt::format("{} and {}", part("machine code", "sm_"), part("PTX", "compute_"));
}

std::string cuda_version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

}  // namespace cuactor::detail
