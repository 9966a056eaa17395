#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include <cuactor/base/status.hpp>
#include <cuactor/device/code/compiler.hpp>
#include <cuactor/device/cuda/nvrtc_library.hpp>
#include <cuactor/device/cuda/owned.hpp>

namespace cuactor::detail {
namespace {

namespace fs = std::filesystem;

/// Once `Nvrtc::get` has succeeded.
const Nvrtc& nvrtc() {
  return **Nvrtc::get();
}

Result<void> check(nvrtcResult status, const char* call) {
  if (status == NVRTC_SUCCESS) {
    return {};
  }
  return failure(
      status == NVRTC_ERROR_OUT_OF_MEMORY ? ErrorCode::out_of_memory : ErrorCode::device_error,
      "{} failed: {}", call, nvrtc().get_error_string(status));
}

nvrtcResult destroy_program(nvrtcProgram program) {
  return nvrtc().destroy_program(&program);
}

/// Those beside the compiler come first, since they match it. Empty if there are none.
std::string toolkit_headers() {
  std::vector<fs::path> folders{nvrtc().file.parent_path() / "../include"};
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* root = std::getenv(variable)) {  // NOLINT(concurrency-mt-unsafe)
      folders.push_back(fs::path(root) / "include");
    }
  }
  folders.emplace_back(CUACTOR_TOOLKIT_HEADERS);
  folders.emplace_back("/usr/local/cuda/include");
  for (const fs::path& folder : folders) {
    if (std::error_code error; fs::exists(folder / "cuda_fp16.h", error)) {
      return folder;
    }
  }
  return {};
}

std::vector<std::string> all_options(const KernelSource& source) {
  // Or `#include "x"` would search the working directory, which no cache key covers.
  std::vector<std::string> options{"--gpu-architecture=" + source.architecture,
                                   "--no-source-include"};
  if (std::ranges::none_of(source.options, [](const std::string& option) {
        return option.starts_with("-std") || option.starts_with("--std");
      })) {
    options.emplace_back("--std=c++20");
  }
  options.insert(options.end(), source.options.begin(), source.options.end());
  if (const std::string headers = toolkit_headers(); !headers.empty()) {
    options.push_back("--include-path=" + headers);
    options.push_back("--include-path=" + headers + "/cccl");
  }
  return options;
}

/// NVRTC takes a byte order mark for a stray token.
const char* without_mark(const std::string& text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  return text.c_str() + (text.starts_with(mark) ? mark.size() : 0);
}

int should_cancel(void* is_cancelled, void* /*reserved*/) {
  return (*static_cast<IsCancelled*>(is_cancelled))() ? 1 : 0;
}

using SizeCall = nvrtcResult (*)(nvrtcProgram, std::size_t*);
using BytesCall = nvrtcResult (*)(nvrtcProgram, char*);

Result<void> fetch(nvrtcProgram program, SizeCall get_size, BytesCall get, std::string& bytes) {
  std::size_t size = 0;
  CUACTOR_TRY(check(get_size(program, &size), "asking NVRTC for its output's size"));
  bytes.resize(size);
  return size == 0 ? Result<void>{} : check(get(program, bytes.data()), "taking NVRTC's output");
}

Result<void> run(nvrtcProgram program, const KernelSource& source, std::string& log) {
  const std::vector<std::string> options = all_options(source);
  std::vector<const char*> pointers(options.size());
  std::ranges::transform(options, pointers.begin(), &std::string::c_str);
  const nvrtcResult status =
      nvrtc().compile_program(program, static_cast<int>(pointers.size()), pointers.data());
  CUACTOR_TRY(fetch(program, nvrtc().get_log_size, nvrtc().get_log, log));
  log.erase(log.find_last_not_of(std::string_view("\n\0", 2)) + 1);
  if (status == NVRTC_SUCCESS || log.empty()) {
    return check(status, "nvrtcCompileProgram");
  }
  if (status == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE) {
    return failure(ErrorCode::unsupported, "NVRTC is not installed whole:\n{}", log);
  }
  return failure(ErrorCode::compile_error, "it does not compile for {}:\n{}", source.architecture,
                 log);
}

}  // namespace

Result<std::string> default_architecture(int compute_capability) {
  CUACTOR_TRY(Nvrtc::get());
  int count = 0;
  CUACTOR_TRY(check(nvrtc().get_num_supported_archs(&count), "nvrtcGetNumSupportedArchs"));
  std::vector<int> known(static_cast<std::size_t>(count));
  CUACTOR_TRY(check(nvrtc().get_supported_archs(known.data()), "nvrtcGetSupportedArchs"));
  std::erase_if(known, [&](int number) { return number > compute_capability; });
  if (known.empty()) {
    return failure(ErrorCode::unsupported, "this NVRTC no longer compiles for sm_{}",
                   compute_capability);
  }
  const int nearest = std::ranges::max(known);
  return fmt::format("{}_{}", nearest == compute_capability ? "sm" : "compute", nearest);
}

std::string compiler_identity() {
  if (!Nvrtc::get()) {
    return "none";
  }
  std::error_code error;
  // NVRTC does not tell its patch level, but the size of its file does.
  return fmt::format("NVRTC {}.{}, {} bytes, {}", nvrtc().major, nvrtc().minor,
                     fs::file_size(nvrtc().file, error), toolkit_headers());
}

Result<Compiled> run_compiler(const KernelSource& source, IsCancelled is_cancelled) {
  CUACTOR_TRY(Nvrtc::get());
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const auto& [name, text] : source.headers) {
    names.push_back(name.c_str());
    texts.push_back(without_mark(text));
  }
  nvrtcProgram program = nullptr;
  CUACTOR_TRY(
      check(nvrtc().create_program(&program, without_mark(source.source), source.name.c_str(),
                                   static_cast<int>(names.size()), texts.data(), names.data()),
            "nvrtcCreateProgram"));
  const Owned<nvrtcProgram, destroy_program> owned(program);
  if (nvrtc().set_flow_callback != nullptr) {
    CUACTOR_TRY(check(nvrtc().set_flow_callback(program, should_cancel, &is_cancelled),
                      "nvrtcSetFlowCallback"));
  }
  for (const std::string& name : source.instantiate) {
    CUACTOR_TRY(
        check(nvrtc().add_name_expression(program, name.c_str()), "nvrtcAddNameExpression"));
  }

  Compiled compiled;
  CUACTOR_TRY(run(program, source, compiled.log));
  CUACTOR_TRY(fetch(program, nvrtc().get_cubin_size, nvrtc().get_cubin, compiled.cubin));
  CUACTOR_TRY(fetch(program, nvrtc().get_ptx_size, nvrtc().get_ptx, compiled.ptx));
  compiled.ptx.erase(compiled.ptx.find_last_not_of('\0') + 1);
  if (compiled.ptx.empty()) {
    return invalid("its options leave NVRTC with no PTX to give");
  }
  for (const std::string& name : source.instantiate) {
    const char* symbol = nullptr;
    CUACTOR_TRY(
        check(nvrtc().get_lowered_name(program, name.c_str(), &symbol), "nvrtcGetLoweredName"));
    compiled.symbols.emplace_back(symbol);
  }
  return compiled;
}

}  // namespace cuactor::detail
