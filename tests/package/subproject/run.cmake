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
endif()
