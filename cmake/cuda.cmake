# Turns on the CUDA language, and finds the toolkit, cuDNN and cudnn-frontend.

include(${CMAKE_CURRENT_LIST_DIR}/find_cuda.cmake)
if(missing_for_cuda)
  message(FATAL_ERROR "The CUDA backend needs ${missing_for_cuda}.\n"
    "To build the mock backend alone, use `--preset mock` or -DCUACTOR_WITH_CUDA=OFF.")
endif()

# The toolkit is often in /usr/local/cuda without being on PATH, where enable_language misses it.
if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
# Machine code for Ampere, Ada and Hopper. The driver compiles the PTX for Turing and newer cards.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 75-virtual 80-real 90-real)
endif()
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
enable_language(CUDA)
# Not remembered, so that the choice of CI or of the demo does not reach a later bundle.
if(PROJECT_IS_TOP_LEVEL AND DEFINED ENV{CUACTOR_CUDA_ARCHITECTURES})
  set(CMAKE_CUDA_ARCHITECTURES $ENV{CUACTOR_CUDA_ARCHITECTURES})
endif()

# CMake knows nvcc's flag for C++20 from 3.25.2 on.
if(NOT DEFINED CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)

include(${CMAKE_CURRENT_LIST_DIR}/cudnn_frontend.cmake)
