cmake_minimum_required(VERSION 3.22)
project(outside LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(cuactor GIT_REPOSITORY ${URL} GIT_TAG main)
FetchContent_MakeAvailable(cuactor)

add_executable(isolated ../installed/isolated.cpp)
target_link_libraries(isolated PRIVATE cuactor::cuactor)
