#include <atomic>
#include <string>
#include <utility>

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <cuactor/base/shortage.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/cuda/nvrtc_library.hpp>

namespace cuactor::detail {
namespace {

/// Takes one of a library's constants, since a function's address could be that of a stub.
std::filesystem::path file_holding(const char* constant) {
  Dl_info library{};
  return dladdr(constant, &library) != 0 ? library.dli_fname : "";
}

Result<Nvrtc> load() {
  const std::string name = fmt::format("libnvrtc.so.{}", CUDART_VERSION / 1000);
  void* library = dlopen(name.c_str(), RTLD_NOW);
  if (library == nullptr) {
    const auto runtime = file_holding(cudaGetErrorName(cudaSuccess));
    library = dlopen((runtime.parent_path() / name).c_str(), RTLD_NOW);
  }
  if (library == nullptr) {
    return blame_shortage(failure(
        ErrorCode::unsupported,
        "compiling needs {}, which is neither on the library path nor beside libcudart", name));
  }
  const char* missing = nullptr;
  const auto find = [&]<class Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(dlsym(library, symbol));
    missing = function == nullptr ? symbol : missing;
  };
  Nvrtc nvrtc;
  decltype(&nvrtcVersion) version = nullptr;
  find(version, "nvrtcVersion");
  find(nvrtc.get_error_string, "nvrtcGetErrorString");
  find(nvrtc.get_num_supported_archs, "nvrtcGetNumSupportedArchs");
  find(nvrtc.get_supported_archs, "nvrtcGetSupportedArchs");
  find(nvrtc.create_program, "nvrtcCreateProgram");
  find(nvrtc.destroy_program, "nvrtcDestroyProgram");
  find(nvrtc.add_name_expression, "nvrtcAddNameExpression");
  find(nvrtc.compile_program, "nvrtcCompileProgram");
  find(nvrtc.get_log_size, "nvrtcGetProgramLogSize");
  find(nvrtc.get_log, "nvrtcGetProgramLog");
  find(nvrtc.get_cubin_size, "nvrtcGetCUBINSize");
  find(nvrtc.get_cubin, "nvrtcGetCUBIN");
  find(nvrtc.get_ptx_size, "nvrtcGetPTXSize");
  find(nvrtc.get_ptx, "nvrtcGetPTX");
  find(nvrtc.get_lowered_name, "nvrtcGetLoweredName");
  if (missing != nullptr) {
    return failure(ErrorCode::unsupported, "{} has no {}", name, missing);
  }
  find(nvrtc.set_flow_callback, "nvrtcSetFlowCallback");
  version(&nvrtc.major, &nvrtc.minor);
  nvrtc.file = file_holding(nvrtc.get_error_string(NVRTC_SUCCESS));
  // NVRTC asks for this by its bare name, and does not look in its own folder.
  const auto builtins = fmt::format("libnvrtc-builtins.so.{}.{}", nvrtc.major, nvrtc.minor);
  if (dlopen((nvrtc.file.parent_path() / builtins).c_str(), RTLD_NOW) == nullptr) {
    // Unless a shortage is the cause, it may still be on the library path.
    if (Error error = blame_shortage({ErrorCode::unsupported, builtins + " cannot be loaded"});
        error.code == ErrorCode::resource_exhausted) {
      return error;
    }
  }
  return nvrtc;
}

}  // namespace

// A failure is not remembered, since a shortage of descriptors or address space may be its cause.
Result<const Nvrtc*> Nvrtc::get() {
  // Never destroyed, since a compilation may outlast `main`.
  static constinit std::atomic<const Nvrtc*> loaded{nullptr};
  if (loaded.load() == nullptr) {
    Result<Nvrtc> nvrtc = retry_shortage(load);
    CUACTOR_TRY(nvrtc);
    auto* made = new Nvrtc(std::move(*nvrtc));
    if (const Nvrtc* none = nullptr; !loaded.compare_exchange_strong(none, made)) {
      delete made;
    }
  }
  return loaded.load();
}

}  // namespace cuactor::detail
