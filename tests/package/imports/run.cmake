# Checks that LIBRARY imports only functions that NVIDIA's oldest supported libraries have.
#
# A process loads one CUDA runtime for each major version. Beside PyTorch that is PyTorch's, which
# can be older than the one that cuactor was built with, and one missing function then stops the
# program. The lists beside this file say what the oldest libraries have. A build with CUDA 13 is
# held to CUDA 12.0's list too, so that it shows a call that would break a build with CUDA 12.
cmake_minimum_required(VERSION 3.22)

file(GLOB lists ${CMAKE_CURRENT_LIST_DIR}/*.txt)
set(allowed)
foreach(list IN LISTS lists)
  file(STRINGS ${list} lines REGEX "^[^#]")
  string(REPLACE " " ";" names "${lines}")
  list(APPEND allowed ${names})
endforeach()
if(CUDA_MAJOR GREATER_EQUAL 13)
  # What CUDA 13.0 has, and we call only under `#if CUDART_VERSION >= 13000`.
  list(APPEND allowed cudaGetDriverEntryPointByVersion)
endif()

execute_process(COMMAND ${NM} --undefined-only ${LIBRARY}
  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
# The driver's and NVRTC's functions are on no list, since a program must start without those two.
string(REGEX MATCHALL " [Uw] _*(cu|cuda|cudnn|cublas|nvrtc)[A-Z][A-Za-z0-9_]*" imports "${symbols}")
list(TRANSFORM imports REPLACE "^ [Uw] " "")
list(REMOVE_DUPLICATES imports)
if(NOT cudaSetDevice IN_LIST imports)
  message(FATAL_ERROR "${NM} shows no CUDA imports in ${LIBRARY}")
endif()

list(REMOVE_ITEM imports ${allowed})
if(imports)
  list(JOIN imports "\n  " imports)
  message(FATAL_ERROR "${LIBRARY} imports functions that CUDA 12.0 and cuDNN 9.0 lack:\n"
    "  ${imports}\n"
    "Use an older call, or find the driver's at run time with look_up in device/cuda/driver.hpp.")
endif()
