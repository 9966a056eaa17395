#pragma once

// cudnn-frontend, without the imports of its open-source engines.
//
// We never ask for those engines, but the frontend's graph refers to them, so they are compiled.
// They call NVRTC, and functions that CUDA's runtime has only from 12.5 or 12.8 on. Importing those
// would keep a program from starting without NVRTC, or beside a PyTorch that brings an older
// runtime. So the macros below turn each such call into an error code.

// The real declarations come first, out of the macros' reach.
#include <cuda_runtime.h>
#include <cudnn.h>
#include <nvrtc.h>

#include <cuactor/kernels/cudnn/cuda/wide_scales.hpp>

// NOLINTBEGIN(readability-identifier-naming): these must have NVIDIA's names
#define cudaGetDriverEntryPointByVersion(...) cudaErrorNotSupported
#define cudaKernelSetAttributeForDevice(...) cudaErrorNotSupported
#define cudaLibraryGetKernel(...) cudaErrorNotSupported
#define cudaLibraryLoadData(...) cudaErrorNotSupported
#define cudaLibraryUnload(...) cudaErrorNotSupported
#define nvrtcCompileProgram(...) NVRTC_ERROR_INTERNAL_ERROR
#define nvrtcCreateProgram(...) NVRTC_ERROR_INTERNAL_ERROR
#define nvrtcDestroyProgram(...) NVRTC_ERROR_INTERNAL_ERROR
#define nvrtcGetCUBIN(...) NVRTC_ERROR_INTERNAL_ERROR
#define nvrtcGetCUBINSize(...) NVRTC_ERROR_INTERNAL_ERROR
#define nvrtcGetPTX(...) NVRTC_ERROR_INTERNAL_ERROR
#define nvrtcGetPTXSize(...) NVRTC_ERROR_INTERNAL_ERROR
#define nvrtcGetProgramLog(...) NVRTC_ERROR_INTERNAL_ERROR
#define nvrtcGetProgramLogSize(...) NVRTC_ERROR_INTERNAL_ERROR

#define cudnnBackendSetAttribute ::cuactor::detail::WideScales::set_attribute

// A namespace of our own, or the linker could give these changed functions to an application that
// links the static library and uses cudnn-frontend itself.
#define cudnn_frontend private_cudnn_frontend
// NOLINTEND(readability-identifier-naming)

#ifndef CUDNN_FRONTEND_SKIP_JSON_LIB
#define CUDNN_FRONTEND_SKIP_JSON_LIB
#endif
#include <cudnn_frontend.h>
#undef cudnnBackendSetAttribute

namespace cuactor::detail {
namespace fe = cudnn_frontend;
}  // namespace cuactor::detail
