#pragma once

#include <filesystem>

#include <nvrtc.h>

#include <cuactor/base/result.hpp>

namespace cuactor::detail {

/// NVRTC's functions. It is loaded on first use, so a program that compiles nothing runs without
/// it.
struct Nvrtc {
  /// `unsupported` if it is not installed. Thread-safe.
  static Result<const Nvrtc*> get();

  std::filesystem::path file{};
  int major = 0;
  int minor = 0;

  decltype(&nvrtcGetErrorString) get_error_string{};
  decltype(&nvrtcGetNumSupportedArchs) get_num_supported_archs{};
  decltype(&nvrtcGetSupportedArchs) get_supported_archs{};
  decltype(&nvrtcCreateProgram) create_program{};
  decltype(&nvrtcDestroyProgram) destroy_program{};
  decltype(&nvrtcAddNameExpression) add_name_expression{};
  decltype(&nvrtcCompileProgram) compile_program{};
  decltype(&nvrtcGetProgramLogSize) get_log_size{};
  decltype(&nvrtcGetProgramLog) get_log{};
  decltype(&nvrtcGetCUBINSize) get_cubin_size{};
  decltype(&nvrtcGetCUBIN) get_cubin{};
  decltype(&nvrtcGetPTXSize) get_ptx_size{};
  decltype(&nvrtcGetPTX) get_ptx{};
  decltype(&nvrtcGetLoweredName) get_lowered_name{};
  /// Null before CUDA 12.8.
  nvrtcResult (*set_flow_callback)(nvrtcProgram, int (*)(void*, void*), void*){};
};

}  // namespace cuactor::detail
