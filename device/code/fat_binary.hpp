#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <cuactor/base/result.hpp>

namespace cuactor::detail {

/// The card and the driver that are to load a fat binary.
struct LoadTarget {
  int compute_capability = 0;
  /// The newest CUDA that the driver supports, such as 12080 for 12.8.
  int driver_version = 0;
  bool forces_ptx = false;    ///< CUDA_FORCE_PTX_JIT is set.
  bool disables_ptx = false;  ///< CUDA_DISABLE_PTX_JIT is set.
};

/// What the driver will take from a fat binary.
struct ImageChoice {
  /// Such as "sm_90" or "compute_75".
  std::string architecture;
  /// Set if that is PTX, which the driver must first compile. It tells the user how to avoid that.
  std::optional<std::string> slow_start_notice{};
};

/// A description of cuactor's own kernels, which nvcc packs as a fat binary: machine code for some
/// architectures, and PTX that the driver can compile for others.
///
/// The driver does not say beforehand which it will take. Yet compiling takes a minute, and fails
/// with a bare error code if the driver is too old. So `choose` works it out by the driver's rules.
struct FatBinary {
  /// Such as "sm_80 sm_90 compute_90". Empty if the build does not know, because nvcc's own flags
  /// chose them.
  std::string_view architectures;
  /// The CUDA toolkit that compiled them, such as 13000 for 13.0.
  int toolkit_version = 0;

  /// Fails with `unsupported`, and says what to do, if the target can load nothing.
  [[nodiscard]] Result<ImageChoice> choose(const LoadTarget& target) const;
  /// Such as "machine code for sm_80, sm_90 and PTX for compute_90".
  [[nodiscard]] std::string describe() const;
};

/// Such as "12.8" for 12080.
std::string cuda_version_text(int version);

}  // namespace cuactor::detail
