# Checks that LIBRARY imports no function that would keep a program from starting.
#
# A process loads one CUDA runtime for each major version. Beside PyTorch that is PyTorch's, which
# can be older than the one that cuactor was built with, and one missing function then stops the
# program. A build with CUDA 13 is held to CUDA 12.0 too, so that it shows a call that would break
# a build with CUDA 12.
cmake_minimum_required(VERSION 3.22)

set(forbidden
  # A program must start without the driver and without NVRTC.
  "cu[A-Z].*" "nvrtc.*"
  # What came after CUDA 12.0, up to 13.0.
  "cuda(Library|Kernel|Logs).*" "cudaGetKernel" "cudaFuncGet(Name|ParamInfo)"
  "cudaDevice.*(AsyncNotification|AtomicCapabilities)" "cudaMem(.*BatchAsync|[GS]et.*MemPool)"
  "cudaGraph(AddNode|ConditionalHandleCreate|(Exec)?NodeSetParams)"
  "cudaStream(BeginCaptureToGraph|GetDevice)" "cuda(Event|Graph|Mem|StreamUpdate).*_v2" "cuda.*_v3"
  "cublasLt(Emulation.*|.*EnvironmentMode)"
  # What came after cuDNN 9.0.
  "cudnnBackend.*CudaGraph")
if(CUDA_MAJOR LESS 13)
  # CUDA 13 has no other form of it.
  list(APPEND forbidden cudaGetDriverEntryPointByVersion)
endif()

execute_process(COMMAND ${NM} --undefined-only ${LIBRARY}
  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " [Uw] (cu|nvrtc)[A-Za-z0-9_]+" imports "${symbols}")
list(TRANSFORM imports REPLACE "^ [Uw] " "")
list(REMOVE_DUPLICATES imports)
if(NOT cudaSetDevice IN_LIST imports)
  message(FATAL_ERROR "${NM} shows no CUDA imports in ${LIBRARY}")
endif()

foreach(pattern IN LISTS forbidden)
  set(found ${imports})
  list(FILTER found INCLUDE REGEX "^${pattern}$")
  foreach(name IN LISTS found)
    message(SEND_ERROR "${LIBRARY} imports ${name}, which not every machine has. Use an older "
      "call, or find the driver's at run time with look_up in device/cuda/driver.hpp.")
  endforeach()
endforeach()
