# Defines CUDNN::frontend, the headers of NVIDIA's cudnn-frontend.
#
# The CUDA toolkit and cuDNN do not hold these headers, but NVIDIA's Python package does. Unless the
# user names a folder or the system has the pinned version, pip downloads that package into the build
# folder. Going through pip keeps the user's mirror, proxy and certificates in force.

set(cudnn_frontend_version 1.23.0)
# All of a version's wheels hold the same headers. We take this one on every machine, so that one
# hash is enough.
set(cudnn_frontend_wheel --python-version 3.11 --platform manylinux_2_28_x86_64)
set(cudnn_frontend_sha256 7bdae232a3071501012611fab14aae34dd16983205e56d3c1641317910fdd385)

function(cuactor_fail_without_cudnn_frontend reason)
  message(FATAL_ERROR
    "The CUDA backend needs the headers of cudnn-frontend ${cudnn_frontend_version}, but ${reason}\n"
    "You can also pass one of these:\n"
    "  -DCUDNN_FRONTEND_INCLUDE_DIR=<the folder that holds cudnn_frontend.h>\n"
    "  -DCUACTOR_WITH_CUDA=OFF, for the mock backend alone\n")
endfunction()

# Gives a command that runs pip. It may make a virtual environment in the scratch folder.
# FindPython3 is not used, because its cached choice would bind a parent project.
function(cuactor_find_pip variable scratch)
  foreach(command "python3;-m;pip" pip3 pip)
    execute_process(COMMAND ${command} --version RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
    if(status EQUAL 0)
      set(${variable} ${command} PARENT_SCOPE)
      return()
    endif()
  endforeach()
  # Debian packages pip and venv apart from Python. With venv alone, a new environment has a pip.
  execute_process(COMMAND python3 -m venv ${scratch}/venv
    RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    cuactor_fail_without_cudnn_frontend(
      "there is no pip to download them. On Debian or Ubuntu, install python3-pip.")
  endif()
  set(${variable} ${scratch}/venv/bin/python -m pip PARENT_SCOPE)
endfunction()

# Makes the folder, with include/ and the licence in it. It appears whole or not at all.
function(cuactor_download_cudnn_frontend folder)
  set(scratch ${folder}.partial)
  file(REMOVE_RECURSE ${folder} ${scratch})
  file(WRITE ${scratch}/requirements.txt
    "nvidia-cudnn-frontend==${cudnn_frontend_version} --hash=sha256:${cudnn_frontend_sha256}\n")
  cuactor_find_pip(pip ${scratch})

  message(STATUS "Downloading the headers of cudnn-frontend ${cudnn_frontend_version} with pip")
  execute_process(
    COMMAND ${pip} download --quiet --disable-pip-version-check --no-input --no-cache-dir --no-deps
      --only-binary :all: ${cudnn_frontend_wheel} --require-hashes --requirement requirements.txt
      --dest .
    WORKING_DIRECTORY ${scratch}
    RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(NOT status EQUAL 0)
    # CMake does not rewrap indented lines.
    string(REPLACE "\n" "\n  " output "\n${output}")
    cuactor_fail_without_cudnn_frontend(
      "pip could not download them. Check the network and pip's configuration.${output}")
  endif()

  file(GLOB wheel ${scratch}/*.whl)
  file(ARCHIVE_EXTRACT INPUT ${wheel} DESTINATION ${scratch}/unpacked
    PATTERNS include *.dist-info/licenses)
  file(RENAME ${scratch}/unpacked ${folder})
  file(REMOVE_RECURSE ${scratch})
endfunction()

# Gives the folder of the pinned headers: an earlier download, a copy on this machine, or a new
# download. The answer is not cached, so that a build folder follows a change of the pin.
function(cuactor_get_cudnn_frontend variable hint)
  set(download ${PROJECT_BINARY_DIR}/cudnn-frontend-${cudnn_frontend_version})
  if(NOT EXISTS ${download}/include/cudnn_frontend.h)
    find_path(cuactor_frontend_copy cudnn_frontend_version.h HINTS ${hint} NO_CACHE)
    if(cuactor_frontend_copy)
      file(STRINGS ${cuactor_frontend_copy}/cudnn_frontend_version.h version
        REGEX "^#define CUDNN_FRONTEND_(MAJOR|MINOR|PATCH)_VERSION +[0-9]+")
      string(REGEX MATCHALL "[0-9]+" version "${version}")
      list(JOIN version "." version)
      if(version VERSION_EQUAL cudnn_frontend_version)
        set(${variable} ${cuactor_frontend_copy} PARENT_SCOPE)
        return()
      endif()
    endif()
    cuactor_download_cudnn_frontend(${download})
  endif()
  set(${variable} ${download}/include PARENT_SCOPE)
endfunction()

# Build folders of the previous release remember this one, which their user did not choose.
set(former_download ${PROJECT_SOURCE_DIR}/build/cudnn-frontend/include)
if(CUDNN_FRONTEND_INCLUDE_DIR STREQUAL former_download)
  unset(CUDNN_FRONTEND_INCLUDE_DIR CACHE)
endif()

set(CUDNN_FRONTEND_INCLUDE_DIR "" CACHE PATH
  "The folder that holds cudnn_frontend.h. Left empty, the build gets the headers itself")
if(NOT CUDNN_FRONTEND_INCLUDE_DIR)
  cuactor_get_cudnn_frontend(CUDNN_FRONTEND_INCLUDE_DIR ${former_download})
elseif(NOT EXISTS ${CUDNN_FRONTEND_INCLUDE_DIR}/cudnn_frontend.h)
  set(wrong_folder ${CUDNN_FRONTEND_INCLUDE_DIR})
  unset(CUDNN_FRONTEND_INCLUDE_DIR CACHE)
  cuactor_fail_without_cudnn_frontend(
    "${wrong_folder} has no cudnn_frontend.h. Configure without that folder to download them.")
endif()

add_library(CUDNN::frontend INTERFACE IMPORTED)
target_include_directories(CUDNN::frontend INTERFACE ${CUDNN_FRONTEND_INCLUDE_DIR})
