# Installs cuactor, moves the prefix, and builds and runs programs against it. Where there are
# Debian's tools, the prefix is the content of the package.
cmake_minimum_required(VERSION 3.22)

function(run)
  execute_process(COMMAND ${CMAKE_COMMAND} ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

set(prefix "${SCRATCH}/moved prefix")
file(REMOVE_RECURSE ${SCRATCH})
find_program(shlibdeps dpkg-shlibdeps)
if(shlibdeps AND EXISTS ${CUACTOR_BINARY_DIR}/CPackConfig.cmake)
  run(-E chdir ${CUACTOR_BINARY_DIR} ${CMAKE_CPACK_COMMAND} -C "${CONFIG}" -B ${SCRATCH}
    -D CPACK_DEBIAN_COMPRESSION_TYPE=none)
  file(GLOB package ${SCRATCH}/*.deb)
  execute_process(COMMAND dpkg-deb --field ${package} Depends OUTPUT_VARIABLE depends)
  if(NOT depends MATCHES "libspdlog[0-9]" OR (WITH_CUDA AND NOT depends MATCHES "libcudnn9")
      OR (WITH_SERVING AND NOT depends MATCHES "libgrpc\\+\\+[0-9]"))
    message(FATAL_ERROR "The package does not declare its dependencies: ${depends}")
  endif()
  run(-E chdir ${SCRATCH} dpkg-deb --extract ${package} .)
else()
  run(--install ${CUACTOR_BINARY_DIR} --config "${CONFIG}" --prefix ${SCRATCH}/usr)
endif()
file(RENAME ${SCRATCH}/usr ${prefix})

if(EXISTS ${prefix}/include/cuactor/device/context.hpp)
  message(FATAL_ERROR "The backend interface was installed: a public header includes it")
endif()

set(kernels "${SCRATCH}/my kernels")
file(COPY ${CMAKE_CURRENT_LIST_DIR}/../kernels/ DESTINATION ${kernels})
set(header "${kernels}/more headers/name.cuh")
file(WRITE ${header} "#define KERNEL before\n")

run(-S ${CMAKE_CURRENT_LIST_DIR} -B ${SCRATCH}/build -DCMAKE_PREFIX_PATH=${prefix}
  -DKERNELS=${kernels} ${OPTIONS})
file(READ ${SCRATCH}/build/usage.txt usage)
if(NOT usage STREQUAL "${prefix}/include")
  message(FATAL_ERROR "More than cuactor's include folder reaches its users: ${usage}")
endif()

function(expect program line)
  run(--build ${SCRATCH}/build)
  run(-E chdir ${SCRATCH} ${CMAKE_COMMAND} -DPROGRAM=${SCRATCH}/build/${program} -DEXPECTED=${line}
    -P ${CMAKE_CURRENT_LIST_DIR}/../../../cmake/check_output.cmake)
endfunction()

expect(first 13.5)
expect(actor invalid_argument)

# The README's model, from the hub's cache. The figures are onnxruntime's.
execute_process(COMMAND ${PYTHON} -c
  "import huggingface_hub as hub; print(hub.hf_hub_download('Xenova/all-MiniLM-L6-v2', 'onnx/model.onnx'))"
  OUTPUT_VARIABLE model OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
file(MAKE_DIRECTORY ${SCRATCH}/minilm/onnx)
file(CREATE_LINK ${model} ${SCRATCH}/minilm/onnx/model.onnx SYMBOLIC)
expect(readme "1152 0.162 -0.323")
run(-E chdir ${SCRATCH} ${prefix}/bin/cuactor-run minilm/onnx/model.onnx --backend mock)

if(WITH_SERVING)
  expect(serving 127.0.0.1)
  run(-E chdir ${SCRATCH} ${PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/../../tools/serve/drive.py
    ${prefix}/bin/cuactor-serve mock Serving.test_it_needs_no_configuration)

  # Where gRPC cannot be found, the rest of the package is as before.
  run(-S ${CMAKE_CURRENT_LIST_DIR} -B ${SCRATCH}/without_grpc -DCMAKE_PREFIX_PATH=${prefix}
    -DKERNELS=${kernels} -DCMAKE_DISABLE_FIND_PACKAGE_ServingLibraries=ON ${OPTIONS})
  run(--build ${SCRATCH}/without_grpc --target first)
  execute_process(COMMAND ldd ${SCRATCH}/build/first ${prefix}/bin/cuactor-run
    OUTPUT_VARIABLE loaded COMMAND_ERROR_IS_FATAL ANY)
  if(loaded MATCHES "libgrpc|libprotobuf")
    message(FATAL_ERROR "A program that does not serve loads gRPC:\n${loaded}")
  endif()
endif()

# The wrapper shows that the worker came from the moved prefix, and not from the build tree.
file(GLOB_RECURSE worker ${prefix}/*cuactor-worker)
file(RENAME ${worker} ${worker}.real)
file(WRITE ${worker} "#!/bin/sh\nprintf 'installed '\nexec \"$0.real\" \"$@\"\n")
file(CHMOD ${worker} PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
expect(isolated "installed 3")
set(ENV{CUACTOR_WORKER} ${SCRATCH}/build/isolated)
expect(isolated "own 3")

set(names "the kernels/names")
if(NOT WITH_CUDA)
  expect(${names} "sm_90:")
  return()
endif()
expect(${names} "sm_90: before")
file(WRITE ${header} "#define KERNEL after\n")
expect(${names} "sm_90: after")
execute_process(COMMAND ${CMAKE_COMMAND} --build ${SCRATCH}/build OUTPUT_VARIABLE output)
if(output MATCHES "Compiling|Embedding")
  message(FATAL_ERROR "The kernels were built again, though nothing changed:\n${output}")
endif()
