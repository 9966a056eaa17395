cmake_minimum_required(VERSION 3.22)
project(outside LANGUAGES CXX)

find_package(cuactor 0.1 REQUIRED)

add_executable(first ${CUACTOR_SOURCE_DIR}/examples/first.cpp)
target_link_libraries(first PRIVATE cuactor::cuactor)
target_compile_options(first PRIVATE -Wall -Wextra -Wno-missing-field-initializers -Werror)
# Should libcuda be on the link line, the program then does not start without a driver.
target_link_options(first PRIVATE LINKER:--no-as-needed)
# Warnings in cuactor's headers count too.
set_target_properties(first PROPERTIES NO_SYSTEM_FROM_IMPORTED ON)

# The README's first lines of C++, as they stand there.
file(READ ${CUACTOR_SOURCE_DIR}/README.md readme)
string(REGEX MATCH "```cpp\n(#include [^\n]*\n)([^`]*)```" block "${readme}")
set(include "${CMAKE_MATCH_1}")
set(lines "${CMAKE_MATCH_2}")
configure_file(readme.cpp.in readme.cpp @ONLY)
add_executable(readme ${PROJECT_BINARY_DIR}/readme.cpp)
target_link_libraries(readme PRIVATE cuactor::cuactor)

add_executable(isolated isolated.cpp)
target_link_libraries(isolated PRIVATE cuactor::cuactor)

add_executable(actor actor.cpp)
target_link_libraries(actor PRIVATE cuactor::caf)

if(TARGET cuactor::serving)
  add_executable(serving serving.cpp)
  target_link_libraries(serving PRIVATE cuactor::serving)
endif()

# A service may keep cuactor inside a shared library of its own.
add_library(plugin SHARED plugin.cpp)
target_link_libraries(plugin PRIVATE cuactor::cuactor)
target_link_options(plugin PRIVATE LINKER:--no-undefined)

# A program that includes any header of an earlier release still compiles.
file(STRINGS released_headers.txt includes REGEX "^[^#]")
list(TRANSFORM includes REPLACE ".+" "#include <cuactor/\\0>\n")
file(WRITE ${PROJECT_BINARY_DIR}/released_headers.cpp ${includes})
add_library(released_headers OBJECT ${PROJECT_BINARY_DIR}/released_headers.cpp)
target_link_libraries(released_headers PRIVATE cuactor::caf)

# KERNELS is a copy of ../kernels, which the test changes.
add_subdirectory("${KERNELS}" "the kernels")

file(GENERATE OUTPUT usage.txt CONTENT
  "$<TARGET_PROPERTY:plugin,INCLUDE_DIRECTORIES>$<TARGET_PROPERTY:plugin,COMPILE_DEFINITIONS>$<TARGET_PROPERTY:plugin,COMPILE_OPTIONS>")
