cmake_minimum_required(VERSION 3.22)
project(outside LANGUAGES NONE)

# The test's own folder stands in for the system.
set(CMAKE_FIND_ROOT_PATH ${SYSTEM})
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)

include(${CUACTOR_SOURCE_DIR}/cmake/cudnn_frontend.cmake)
message(STATUS "Using ${CUDNN_FRONTEND_INCLUDE_DIR}")
