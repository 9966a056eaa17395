# cuactor as other projects see it. They use the C++ compiler alone, and none of our flags.

set(outside_options
  -G ${CMAKE_GENERATOR}
  -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}
  -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
  -DCUACTOR_SOURCE_DIR=${PROJECT_SOURCE_DIR}
  --no-warn-unused-cli)
# They find the dependencies that this build found.
if(CUACTOR_WITH_CUDA)
  cmake_path(GET CUDAToolkit_BIN_DIR PARENT_PATH CUDAToolkit_ROOT)
endif()
foreach(name CAF_DIR CAF_INCLUDE_DIR CAF_CORE_LIBRARY spdlog_DIR fmt_DIR Eigen3_DIR
    dlpack_DIR nlohmann_json_DIR PROMETHEUS_INCLUDE_DIR PROMETHEUS_CORE_LIBRARY PROTOZERO_INCLUDE_DIR
    CUDAToolkit_ROOT CUDNN_INCLUDE_DIR CUDNN_LIBRARY CUDNN_FRONTEND_INCLUDE_DIR)
  if(${name})
    list(APPEND outside_options -D${name}=${${name}})
  endif()
endforeach()

function(add_outside_project name)
  set(options ${outside_options} ${ARGN})
  add_test(NAME package.${name} COMMAND ${CMAKE_COMMAND}
    -DCUACTOR_BINARY_DIR=${PROJECT_BINARY_DIR}
    -DWITH_CUDA=${CUACTOR_WITH_CUDA}
    -DWITH_SERVING=${with_serving}
    -DCONFIG=$<CONFIG>
    -DPYTHON=${onnx_python}
    -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/${name}
    "-DOPTIONS=${options}"
    -P ${CMAKE_CURRENT_SOURCE_DIR}/${name}/run.cmake)
  set_tests_properties(package.${name} PROPERTIES LABELS build TIMEOUT 900)
endfunction()

add_test(NAME package.architectures
  COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/architectures.cmake)

if(CUACTOR_WITH_CUDA)
  add_test(NAME package.imports COMMAND ${CMAKE_COMMAND}
    -DLIBRARY=$<TARGET_FILE:cuactor> -DNM=${CMAKE_NM} -DCUDA_MAJOR=${CUDAToolkit_VERSION_MAJOR}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/imports.cmake)
endif()

if(CUACTOR_INSTALL)
  add_outside_project(installed)
endif()
add_outside_project(fetched)
add_outside_project(frontend)
# Whoever names the headers' folder may have no network to download them from.
if(CUACTOR_WITH_CUDA AND "$CACHE{CUDNN_FRONTEND_INCLUDE_DIR}" STREQUAL "")
  add_outside_project(fetched_cuda -DCMAKE_CUDA_COMPILER=${CMAKE_CUDA_COMPILER})
endif()
add_outside_project(subproject
  -DCUACTOR_WITH_CUDA=${CUACTOR_WITH_CUDA} -DCMAKE_CUDA_COMPILER=${CMAKE_CUDA_COMPILER})
