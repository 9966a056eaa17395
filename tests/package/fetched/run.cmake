# Builds and runs a project that fetches cuactor, as a shared library, from a git repository of the
# working tree. It has the mock alone and no optimisation, for the sake of time.
cmake_minimum_required(VERSION 3.22)

include(${CMAKE_CURRENT_LIST_DIR}/repository.cmake)

run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR} -B ${SCRATCH}/build -DURL=file://${repository}
  -DCUACTOR_WITH_CUDA=OFF -DBUILD_SHARED_LIBS=ON ${OPTIONS})
run(${CMAKE_COMMAND} --build ${SCRATCH}/build)
run(${CMAKE_COMMAND} -DPROGRAM=${SCRATCH}/build/isolated -DEXPECTED=3
  -P ${root}/cmake/check_output.cmake)

file(GLOB_RECURSE unwanted ${SCRATCH}/build/*libcuactor-serving* ${SCRATCH}/build/*.pb.h)
if(unwanted)
  message(FATAL_ERROR "A project that does not link cuactor::serving has built it: ${unwanted}")
endif()
