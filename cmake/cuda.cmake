# Turns on the CUDA language, and finds the toolkit, cuDNN and cudnn-frontend.

include(${CMAKE_CURRENT_LIST_DIR}/architectures.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/find_cuda.cmake)
if(missing_for_cuda)
  message(FATAL_ERROR "The CUDA backend needs ${missing_for_cuda}.\n"
    "To build the mock backend alone, use `--preset mock` or -DCUACTOR_WITH_CUDA=OFF.")
endif()

# The toolkit is often in /usr/local/cuda without being on PATH, where enable_language misses it.
if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
cuactor_toolkit_architectures(toolkit_architectures ${CUDAToolkit_NVCC_EXECUTABLE})
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  if("$ENV{CUDAARCHS}" STREQUAL "")
    # Not remembered, so that a build folder follows its toolkit.
    cuactor_default_architectures(CMAKE_CUDA_ARCHITECTURES
      "${toolkit_architectures}" "${CMAKE_SYSTEM_PROCESSOR}")
  else()
    # CMake reads this variable only in a new build folder.
    set(CMAKE_CUDA_ARCHITECTURES "$ENV{CUDAARCHS}" CACHE STRING "CUDA architectures")
  endif()
endif()
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
enable_language(CUDA)
# Not remembered, so that the choice of CI or of the demo does not reach a later bundle.
if(PROJECT_IS_TOP_LEVEL AND DEFINED ENV{CUACTOR_CUDA_ARCHITECTURES})
  set(CMAKE_CUDA_ARCHITECTURES $ENV{CUACTOR_CUDA_ARCHITECTURES})
endif()

# The library warns of a card that it has no machine code for, so it must know what it has.
set(built_architectures "")
if(NOT CMAKE_CUDA_FLAGS MATCHES "(^| )--?(gencode|generate-code|arch|gpu-architecture)")
  cuactor_name_architectures(built_architectures
    "${CMAKE_CUDA_ARCHITECTURES}" "${toolkit_architectures}")
endif()
message(STATUS "cuactor's kernels are for CMAKE_CUDA_ARCHITECTURES=${CMAKE_CUDA_ARCHITECTURES}")

# CMake knows nvcc's flag for C++20 from 3.25.2 on.
if(NOT DEFINED CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)

include(${CMAKE_CURRENT_LIST_DIR}/cudnn_frontend.cmake)
