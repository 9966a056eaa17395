#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <cuactor/device/code/code.hpp>
#include <cuactor/messages/custom/module.hpp>

namespace cuactor::detail {

/// Whether modules hold code. If not, nothing is known of their kernels, and only twins run.
inline constexpr bool has_compiler = CUACTOR_WITH_CUDA;

struct LoadedModule {
  /// Without its image.
  Code code;
  /// Null on the mock.
  std::unique_ptr<DeviceModule> on_device;
  /// The device's default stream. Weak, since the device's cache holds modules.
  std::weak_ptr<SubmitQueue> home;
  std::uint64_t generation = 0;
};

/// One kernel of a module, with a signature that fits it.
struct BoundKernel {
  std::shared_ptr<const LoadedModule> module;
  std::string name;
  /// In `Code::kernels`.
  std::size_t index = 0;
  KernelDeclaration declaration{};
  std::vector<KernelParameter> signature{};
  /// For messages, one for each parameter.
  std::vector<std::string> argument_names{};
  std::shared_ptr<const Twin> twin{};
  /// Never used twice, unlike its address.
  std::uint64_t identity = 0;
};

}  // namespace cuactor::detail
