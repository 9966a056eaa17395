#include <atomic>
#include <cstdlib>
#include <string_view>
#include <vector>

#include <cuactor/device/cuda/driver.hpp>
#include <cuactor/device/cuda/modules.hpp>

namespace cuactor::detail {
namespace {

constinit std::atomic<const ModuleRegistration*> latest{nullptr};

/// Before CUDA 12.4 a module's kernels cannot be listed, and are left to load on first use.
void load_neighbours([[maybe_unused]] CUfunction known) {
#if CUDA_VERSION >= 12040
  decltype(&cuFuncGetModule) module_of = nullptr;
  decltype(&cuModuleGetFunctionCount) count_functions = nullptr;
  decltype(&cuModuleEnumerateFunctions) list_functions = nullptr;
  decltype(&cuFuncLoad) load = nullptr;
  CUmodule module = nullptr;
  unsigned count = 0;
  if (!look_up("cuFuncGetModule", module_of) ||
      !look_up("cuModuleGetFunctionCount", count_functions, 12040) ||
      !look_up("cuModuleEnumerateFunctions", list_functions, 12040) ||
      !look_up("cuFuncLoad", load, 12040) || module_of(&module, known) != CUDA_SUCCESS ||
      count_functions(&count, module) != CUDA_SUCCESS) {
    return;
  }
  std::vector<CUfunction> functions(count);
  if (list_functions(functions.data(), count, module) == CUDA_SUCCESS) {
    for (CUfunction function : functions) {
      load(function);  // One that fails here reports its error when it is launched.
    }
  }
#endif
}

/// Whether one of the driver's switches is on in the environment.
bool is_switched_on(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && std::string_view(value) == "1";
}

}  // namespace

ModuleRegistration::ModuleRegistration(const void* kernel) noexcept
    : kernel_(kernel), earlier_(latest.exchange(this)) {}

FatBinary built_in_fat_binary() {
  return {.architectures = CUACTOR_ARCHITECTURES, .toolkit_version = CUDART_VERSION};
}

Result<ImageChoice> choose_built_in_image(int compute_capability) {
  LoadTarget target{.compute_capability = compute_capability,
                    .forces_ptx = is_switched_on("CUDA_FORCE_PTX_JIT"),
                    .disables_ptx = is_switched_on("CUDA_DISABLE_PTX_JIT")};
  CUACTOR_TRY(check(cudaDriverGetVersion(&target.driver_version), "cudaDriverGetVersion"));
  return built_in_fat_binary().choose(target);
}

Result<void> load_modules() {
  for (const ModuleRegistration* file = latest; file != nullptr; file = file->earlier_) {
    cudaFunction_t function = nullptr;
    CUACTOR_TRY(check(cudaGetFuncBySymbol(&function, file->kernel_), "loading cuactor's kernels"));
    load_neighbours(function);
  }
  return {};
}

int loaded_architecture() {
  const ModuleRegistration* file = latest;
  cudaFuncAttributes attributes{};
  const bool known = file != nullptr && check(cudaFuncGetAttributes(&attributes, file->kernel_),
                                              "cudaFuncGetAttributes");
  return known ? attributes.ptxVersion : 0;
}

}  // namespace cuactor::detail
