#pragma once

#include <cuactor/base/result.hpp>
#include <cuactor/device/code/fat_binary.hpp>

namespace cuactor::detail {

/// As a static object, registers the .cu file that holds `kernel` for `load_modules`.
class ModuleRegistration {
 public:
  explicit ModuleRegistration(const void* kernel) noexcept;

 private:
  friend Result<void> load_modules();
  friend int loaded_architecture();

  const void* kernel_;
  const ModuleRegistration* earlier_;
};

/// What this build compiled cuactor's own kernels for.
FatBinary built_in_fat_binary();

/// Which of that `load_modules` will get for such a card, with this process's driver and
/// environment. It needs no CUDA context.
Result<ImageChoice> choose_built_in_image(int compute_capability);

/// Loads every kernel of the registered files into the current context. CUDA would load each at its
/// first launch, which waits for all running kernels and blocks every other thread's launches.
Result<void> load_modules();

/// What the current device's kernels were compiled for, as a compute capability. It is lower than
/// the device's own where the driver has compiled older PTX.
int loaded_architecture();

}  // namespace cuactor::detail
