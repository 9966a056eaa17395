#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include <cuactor/base/process.hpp>
#include <cuactor/base/stalling_call.hpp>
#include <cuactor/device/cuda/cuda_module.hpp>
#include <cuactor/device/cuda/cuda_stream.hpp>
#include <cuactor/device/cuda/driver.hpp>

namespace cuactor::detail {
namespace {

/// The runtime gives each of the driver's statuses the same number.
Result<void> check_driver(CUresult status, const char* call) {
  Result<void> checked = check(static_cast<cudaError_t>(status), call);
  switch (status) {
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_INVALID_PTX:
    case CUDA_ERROR_INVALID_SOURCE:
    case CUDA_ERROR_NOT_FOUND:
      return Error{ErrorCode::bad_image, checked.error().message};
    default:
      return checked;
  }
}

class CudaModule final : public DeviceModule {
 public:
  explicit CudaModule(const PrimaryContext& primary) : primary_(primary) {}
  CudaModule(const CudaModule&) = delete;
  CudaModule& operator=(const CudaModule&) = delete;
  ~CudaModule() override {
    if (module_ != nullptr && !process_is_exiting()) {
      const PrimaryContext::Scope scope(primary_);
      const StallingCall stalling;
      unload_(module_);
    }
  }

  Result<void> load(const DeviceProperties& device, Code& code) {
    CUACTOR_TRY(look_up("cuModuleUnload", unload_));
    CUACTOR_TRY(look_up("cuLaunchKernel", launch_));
    CUACTOR_TRY(look_up("cuGraphExecKernelNodeSetParams", patch_));
    CUACTOR_TRY(load_image(code.image));
    for (KernelDeclaration& kernel : code.kernels) {
      CUACTOR_TRY(load_kernel(device, kernel));
    }
    return {};
  }

  Result<void> launch(DeviceStream& stream, std::size_t kernel, const LaunchConfig& config,
                      void** values) const override {
    const auto narrow = [](auto checked) { return static_cast<unsigned>(checked); };
    const auto& [grid, block, shared_bytes] = config;
    const CUDA_KERNEL_NODE_PARAMS call{functions_[kernel], narrow(grid.x),       narrow(grid.y),
                                       narrow(grid.z),     narrow(block.x),      narrow(block.y),
                                       narrow(block.z),    narrow(shared_bytes), values};
    const CUresult status = as_cuda(stream).emit(
        call.func,
        [&](cudaStream_t handle) {
          return launch_(call.func, call.gridDimX, call.gridDimY, call.gridDimZ, call.blockDimX,
                         call.blockDimY, call.blockDimZ, call.sharedMemBytes, handle, values,
                         nullptr);
        },
        [&](cudaGraphExec_t graph, cudaGraphNode_t node) { return patch_(graph, node, &call); });
    return check_driver(status, "cuLaunchKernel");
  }

 private:
  Result<void> load_image(const std::string& image) {
    decltype(&cuModuleLoadDataEx) load_data = nullptr;
    CUACTOR_TRY(look_up("cuModuleLoadDataEx", load_data));
    std::array<char, 4096> log{};
    std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
    CUmodule module = nullptr;
    const Result<void> loaded = check_driver(
        load_data(&module, image.c_str(), options.size(), options.data(), values.data()),
        "cuModuleLoadDataEx");
    if (!loaded) {
      return failure(loaded.error().code, "{}{}{}", loaded.error().message,
                     log[0] == '\0' ? "" : "\n", log.data());
    }
    module_ = module;
    return {};
  }

  // Asking for a function loads it. Left to its first launch, that would stall every stream.
  Result<void> load_kernel(const DeviceProperties& device, KernelDeclaration& kernel) {
    decltype(&cuModuleGetFunction) find = nullptr;
    decltype(&cuFuncGetAttribute) get = nullptr;
    decltype(&cuFuncSetAttribute) set = nullptr;
    CUACTOR_TRY(look_up("cuModuleGetFunction", find));
    CUACTOR_TRY(look_up("cuFuncGetAttribute", get));
    CUACTOR_TRY(look_up("cuFuncSetAttribute", set));

    CUfunction& function = functions_.emplace_back();
    CUACTOR_TRY(
        check_driver(find(&function, module_, kernel.symbol.c_str()), "cuModuleGetFunction"));
    int threads = 0;
    int shared = 0;
    CUACTOR_TRY(check_driver(get(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function),
                             "cuFuncGetAttribute"));
    CUACTOR_TRY(check_driver(get(&shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function),
                             "cuFuncGetAttribute"));
    kernel.most_threads = std::min<std::int64_t>(kernel.most_threads, threads);
    kernel.static_shared_bytes = static_cast<std::size_t>(shared);
    // Once and for all, since launches on several streams would race to set it.
    return check_driver(set(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                            static_cast<int>(device.shared_memory_per_block) - shared),
                        "cuFuncSetAttribute");
  }

  PrimaryContext primary_;
  decltype(&cuModuleUnload) unload_ = nullptr;
  decltype(&cuLaunchKernel) launch_ = nullptr;
  decltype(&cuGraphExecKernelNodeSetParams) patch_ = nullptr;
  CUmodule module_ = nullptr;
  std::vector<CUfunction> functions_;
};

}  // namespace

Result<std::unique_ptr<DeviceModule>> load_cuda_module(const PrimaryContext& primary,
                                                       const DeviceProperties& device, Code& code) {
  auto module = std::make_unique<CudaModule>(primary);
  CUACTOR_TRY(module->load(device, code));
  return std::unique_ptr<DeviceModule>(std::move(module));
}

}  // namespace cuactor::detail
