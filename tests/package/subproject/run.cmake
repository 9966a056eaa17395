# Configures a project that has cuactor as a subdirectory. It builds only its embedded kernels,
# since the rest would repeat the whole build.
cmake_minimum_required(VERSION 3.22)

file(REMOVE_RECURSE ${SCRATCH})
execute_process(COMMAND ${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR} -B ${SCRATCH} ${OPTIONS}
  COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${CMAKE_COMMAND} --build ${SCRATCH} --target first-kernels
  COMMAND_ERROR_IS_FATAL ANY)

if(EXISTS ${SCRATCH}/build.ninja)
  execute_process(COMMAND ${CMAKE_COMMAND} --build ${SCRATCH} -- -t commands first
    OUTPUT_VARIABLE commands COMMAND_ERROR_IS_FATAL ANY)
  if(NOT commands MATCHES "-o cuactor/cuactor-worker")
    message(FATAL_ERROR "Building a program that links cuactor does not build the worker")
  endif()
  if(commands MATCHES "grpc|cuactor_serving")
    message(FATAL_ERROR "A program that links only cuactor::cuactor needs serving")
  endif()
  if(WITH_SERVING)
    execute_process(COMMAND ${CMAKE_COMMAND} --build ${SCRATCH} -- -t commands serving
      OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  endif()
endif()

# Where gRPC cannot be found, it configures without serving.
execute_process(COMMAND ${CMAKE_COMMAND} -DCMAKE_DISABLE_FIND_PACKAGE_ServingLibraries=ON ${SCRATCH}
  OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
if(NOT output MATCHES "cuactor::serving and cuactor-serve are left out")
  message(FATAL_ERROR "Without gRPC, cuactor does not say what it leaves out:\n${output}")
endif()
