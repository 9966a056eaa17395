# Configures a project that fetches cuactor with its CUDA backend, and says nothing of
# cudnn-frontend. It needs the network, and builds nothing.
cmake_minimum_required(VERSION 3.22)

include(${CMAKE_CURRENT_LIST_DIR}/../fetched/repository.cmake)

list(FILTER OPTIONS EXCLUDE REGEX CUDNN_FRONTEND_INCLUDE_DIR)
run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/../fetched -B ${SCRATCH}/build
  -DURL=file://${repository} ${OPTIONS})

execute_process(COMMAND git -C ${SCRATCH}/build/_deps/cuactor-src status --porcelain --ignored
  OUTPUT_VARIABLE changes COMMAND_ERROR_IS_FATAL ANY)
if(changes)
  message(FATAL_ERROR "Configuring wrote into the fetched sources:\n${changes}")
endif()

# A second download would now fail.
run(${CMAKE_COMMAND} -E env PIP_NO_INDEX=1 PIP_FIND_LINKS=${SCRATCH}
  ${CMAKE_COMMAND} ${SCRATCH}/build)
