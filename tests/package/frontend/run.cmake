# Checks where cmake/cudnn_frontend.cmake takes the headers from, and what it says when it cannot
# get them. pip sees only a folder of the test's, so this needs no network and no CUDA toolkit.
cmake_minimum_required(VERSION 3.22)

file(REMOVE_RECURSE ${SCRATCH})
file(MAKE_DIRECTORY ${SCRATCH}/wheels)
set(ENV{PIP_NO_INDEX} 1)
set(ENV{PIP_FIND_LINKS} ${SCRATCH}/wheels)
list(FILTER OPTIONS EXCLUDE REGEX CUDNN_FRONTEND_INCLUDE_DIR)

file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/../../../cmake/cudnn_frontend.cmake pinned
  REGEX "^set\\(cudnn_frontend_version ")
string(REGEX MATCH "[0-9.]+" pinned "${pinned}")

# expect(<regex> <option>...): configures, and checks the output.
function(expect regex)
  execute_process(COMMAND ${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR} -B ${SCRATCH}/build
    -DSYSTEM=${SCRATCH}/system ${OPTIONS} ${ARGN} OUTPUT_VARIABLE output ERROR_VARIABLE output)
  string(REGEX REPLACE "[ \n]+" " " words "${output}")
  if(NOT words MATCHES "${regex}")
    message(FATAL_ERROR "The output does not match '${regex}':\n${output}")
  endif()
endfunction()

function(expect_error regex)
  expect("CMake Error.*${regex}.*-DCUDNN_FRONTEND_INCLUDE_DIR=.*-DCUACTOR_WITH_CUDA=OFF" ${ARGN})
endfunction()

function(write_headers folder version)
  string(REPLACE "." ";" numbers ${version})
  set(parts MAJOR MINOR PATCH)
  file(WRITE ${folder}/cudnn_frontend.h "")
  file(WRITE ${folder}/cudnn_frontend_version.h "")
  foreach(part number IN ZIP_LISTS parts numbers)
    file(APPEND ${folder}/cudnn_frontend_version.h
      "#define CUDNN_FRONTEND_${part}_VERSION ${number}\n")
  endforeach()
endfunction()

# Offline, with another version on the system.
write_headers(${SCRATCH}/system/usr/include 0.9.2)
expect_error("pip could not download")

# A wheel of the right name, but with other contents.
file(WRITE ${SCRATCH}/wheels/nvidia_cudnn_frontend-${pinned}-py3-none-any.whl "something else")
expect_error("DO NOT MATCH THE HASHES")

# The user's folder wins, whatever its version. A wrong one is reported, and not remembered.
write_headers(${SCRATCH}/own 0.9.2)
expect("Using [^;]*/own " -DCUDNN_FRONTEND_INCLUDE_DIR=${SCRATCH}/own)
expect_error("absent has no cudnn_frontend.h" -DCUDNN_FRONTEND_INCLUDE_DIR=${SCRATCH}/absent)

# No pip and no Python.
set(path $ENV{PATH})
set(ENV{PATH} ${SCRATCH}/wheels)
expect_error("there is no pip")
set(ENV{PATH} ${path})

# The pinned version on the system needs no download.
write_headers(${SCRATCH}/system/usr/include ${pinned})
expect("Using [^;]*/system/usr/include")
