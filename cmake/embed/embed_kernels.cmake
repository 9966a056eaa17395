# cuactor_embed_kernels(<target> NAME <name> SOURCES <file.cu>...
#                       [ARCHITECTURES <90, 90a, 120>...] [PTX <architecture>]
#                       [INCLUDE_DIRECTORIES <folder>...] [OPTIONS <option of nvcc>...])
#
# Compiles each source to a CUBIN per architecture (80 and 90 by default) and to PTX (by default for
# the oldest of them), and embeds those in the target. Its sources can then include "<name>.hpp",
# which declares `cuactor::EmbeddedKernels <name>()`. The project need not enable the CUDA language.
#
# Where cuactor was built without CUDA, nothing is compiled, and the manifest lists empty artifacts.

cmake_policy(VERSION 3.22)

function(cuactor_embed_kernels target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "NAME;PTX"
    "SOURCES;ARCHITECTURES;INCLUDE_DIRECTORIES;OPTIONS")
  if(NOT TARGET ${target})
    message(FATAL_ERROR "cuactor_embed_kernels: there is no target ${target}")
  elseif(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "cuactor_embed_kernels: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  elseif(NOT "${arg_NAME}" MATCHES "^[A-Za-z_][A-Za-z0-9_]*$")
    message(FATAL_ERROR "cuactor_embed_kernels: NAME is '${arg_NAME}', but must be a C++ identifier")
  elseif(NOT arg_SOURCES)
    message(FATAL_ERROR "cuactor_embed_kernels: ${arg_NAME} has no SOURCES")
  endif()
  _cuactor_artifacts(artifacts "${arg_ARCHITECTURES}" "${arg_PTX}")

  get_target_property(with_cuda cuactor::cuactor CUACTOR_WITH_CUDA)
  if(with_cuda)
    _cuactor_nvcc_command(nvcc "${arg_INCLUDE_DIRECTORIES}" "${arg_OPTIONS}")
  endif()

  set(library ${target}-${arg_NAME})
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${library}.kernels")
  set(modules "")
  set(images "")
  foreach(source IN LISTS arg_SOURCES)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source STEM LAST_ONLY module)
    if(module IN_LIST modules)
      message(FATAL_ERROR "cuactor_embed_kernels: ${arg_NAME} has two sources named ${module}")
    endif()
    list(APPEND modules "${module}")
    if(with_cuda)
      _cuactor_compile_module(images "${nvcc}" "${source}" "${folder}/${module}" "${artifacts}")
    endif()
  endforeach()

  file(CONFIGURE OUTPUT "${folder}/include/${arg_NAME}.hpp" @ONLY CONTENT [[
// Written by cuactor_embed_kernels.
#pragma once

#include <cuactor/messages/custom/embedded.hpp>

cuactor::EmbeddedKernels @arg_NAME@();
]])
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/write_images.cmake")
  add_custom_command(OUTPUT "${folder}/${arg_NAME}.cpp"
    COMMAND "${CMAKE_COMMAND}" "-DNAME=${arg_NAME}" "-DFOLDER=${folder}" "-DMODULES=${modules}"
      "-DARTIFACTS=${artifacts}" "-DCOMPILED=${with_cuda}" -P "${script}"
    DEPENDS ${images} "${script}"
    COMMENT "Embedding ${arg_NAME}"
    VERBATIM)

  # A library of its own, since the rules above hold only for targets of this directory.
  add_library(${library} OBJECT EXCLUDE_FROM_ALL "${folder}/${arg_NAME}.cpp")
  target_include_directories(${library} PRIVATE
    $<TARGET_PROPERTY:cuactor::cuactor,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_features(${library} PRIVATE cxx_std_20)
  set_target_properties(${library} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${library}>)
  target_include_directories(${target} PRIVATE "${folder}/include")
endfunction()

# Lists sm_<architecture> for each CUBIN, and then compute_<architecture> for the PTX.
function(_cuactor_artifacts variable architectures ptx)
  if(architectures STREQUAL "" AND ptx STREQUAL "")
    set(architectures 80 90)
  endif()
  list(TRANSFORM architectures REPLACE "^sm_" "")
  list(REMOVE_DUPLICATES architectures)
  list(SORT architectures COMPARE NATURAL)
  string(REGEX REPLACE "^compute_" "" ptx "${ptx}")
  foreach(architecture IN LISTS architectures ptx)
    if(NOT architecture MATCHES "^[1-9][0-9][0-9]?[af]?$")
      message(FATAL_ERROR
        "cuactor_embed_kernels: '${architecture}' is no architecture, as 90, 90a and 120 are")
    endif()
  endforeach()
  if(ptx STREQUAL "")
    # PTX for a specific architecture serves no later GPU, so it is the last resort.
    set(candidates ${architectures})
    list(FILTER candidates EXCLUDE REGEX "[af]$")
    list(APPEND candidates ${architectures})
    list(GET candidates 0 ptx)
  endif()
  list(TRANSFORM architectures PREPEND sm_)
  set(${variable} ${architectures} compute_${ptx} PARENT_SCOPE)
endfunction()

function(_cuactor_nvcc_command variable include_directories options)
  if(CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA")
    set(command "${CMAKE_CUDA_COMPILER}")
  else()
    if(NOT CUDAToolkit_NVCC_EXECUTABLE)
      find_package(CUDAToolkit QUIET)
    endif()
    if(NOT CUDAToolkit_NVCC_EXECUTABLE)
      message(FATAL_ERROR "cuactor_embed_kernels needs nvcc: put it on PATH, or set CUDAToolkit_ROOT")
    endif()
    set(command "${CUDAToolkit_NVCC_EXECUTABLE}")
  endif()
  if(CMAKE_CUDA_HOST_COMPILER)
    list(APPEND command -ccbin "${CMAKE_CUDA_HOST_COMPILER}")
  endif()
  if(NOT options MATCHES "(^|;)--?std")
    list(APPEND command -std=c++20)
  endif()
  foreach(directory IN LISTS include_directories)
    cmake_path(ABSOLUTE_PATH directory NORMALIZE)
    list(APPEND command "-I${directory}")
  endforeach()
  set(${variable} ${command} ${options} PARENT_SCOPE)
endfunction()

# Each CUBIN is made from PTX of its own, whose declarations describe its kernels at run time.
# Appends the files to the list in `variable`.
function(_cuactor_compile_module variable nvcc source stem artifacts)
  cmake_path(GET source FILENAME name)
  set(files "")
  foreach(artifact IN LISTS artifacts)
    string(REGEX REPLACE "^[a-z]+_" "" architecture ${artifact})
    set(ptx "${stem}.compute_${architecture}.ptx")
    if(NOT ptx IN_LIST files)
      list(APPEND files "${ptx}")
      # nvcc escapes the spaces in a rule's sources, but not those in its target.
      string(REPLACE " " "\\ " rule "${ptx}")
      add_custom_command(OUTPUT "${ptx}"
        COMMAND ${nvcc} --ptx -arch=compute_${architecture} -MD -MF "${ptx}.d" -MT "${rule}"
          -o "${ptx}" "${source}"
        DEPENDS "${source}"
        DEPFILE "${ptx}.d"
        COMMENT "Compiling ${name} for compute_${architecture}"
        VERBATIM)
    endif()
    if(artifact MATCHES "^sm_")
      list(APPEND files "${stem}.${artifact}.cubin")
      add_custom_command(OUTPUT "${stem}.${artifact}.cubin"
        COMMAND ${nvcc} --cubin -arch=${artifact} -o "${stem}.${artifact}.cubin" "${ptx}"
        DEPENDS "${ptx}"
        COMMENT "Assembling ${name} for ${artifact}"
        VERBATIM)
    endif()
  endforeach()
  set(${variable} ${${variable}} ${files} PARENT_SCOPE)
endfunction()
