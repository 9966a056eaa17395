# Checks the architectures that a build gets with each CUDA toolkit, and what it tells the library.
cmake_minimum_required(VERSION 3.22)
include(${CMAKE_CURRENT_LIST_DIR}/../../cmake/architectures.cmake)

# What `nvcc --list-gpu-code` prints.
set(cuda_12_0 50 52 53 60 61 62 70 72 75 80 86 87 89 90)
set(cuda_12_8 ${cuda_12_0} 100 101 120)
set(cuda_13_0 75 80 86 87 88 89 90 100 103 110 120 121)

function(expect_default known processor expected)
  cuactor_default_architectures(actual "${known}" ${processor})
  if(NOT actual STREQUAL expected)
    message(SEND_ERROR "The default for ${known} on ${processor} is ${actual}, not ${expected}")
  endif()
endfunction()

expect_default("${cuda_12_0}" x86_64 "75-real;80-real;90")
expect_default("${cuda_12_8}" x86_64 "75-real;80-real;90;100-real;120-real")
expect_default("${cuda_13_0}" x86_64 "75-real;80-real;90;100-real;120-real")
expect_default("${cuda_13_0};130;131" x86_64 "75-real;80-real;90;100-real;120-real;130-real")
expect_default("${cuda_12_8}" aarch64 "75-real;80-real;87-real;90;100-real;101-real;120-real")

function(expect_names architectures expected)
  cuactor_name_architectures(actual "${architectures}" "${cuda_13_0}")
  if(NOT actual STREQUAL expected)
    message(SEND_ERROR "${architectures} is named '${actual}', not '${expected}'")
  endif()
endfunction()

expect_names("75-virtual;80-real;90" "compute_75 sm_80 sm_90 compute_90")
expect_names("90a-real;100f" "sm_90a sm_100f compute_100f")
expect_names(all-major "sm_75 sm_80 sm_90 sm_100 sm_110 sm_120 compute_120")
expect_names(all
  "sm_75 sm_80 sm_86 sm_87 sm_88 sm_89 sm_90 sm_100 sm_103 sm_110 sm_120 sm_121 compute_120")
expect_names(OFF "")
expect_names(native "")
set(CMAKE_CUDA_ARCHITECTURES_NATIVE 86-real 90-real)
expect_names(native "sm_86 sm_90")
