cmake_minimum_required(VERSION 3.22)
project(outside LANGUAGES CXX)

function(get_settings variable)
  set(settings)
  foreach(name BUILD_TYPE CXX_FLAGS CXX_FLAGS_RELEASE CXX_STANDARD CXX_COMPILER_LAUNCHER
      EXE_LINKER_FLAGS RUNTIME_OUTPUT_DIRECTORY EXPORT_COMPILE_COMMANDS MODULE_PATH)
    list(APPEND settings "${name}=${CMAKE_${name}}")
  endforeach()
  foreach(name COMPILE_OPTIONS COMPILE_DEFINITIONS INCLUDE_DIRECTORIES LINK_OPTIONS)
    get_directory_property(value ${name})
    list(APPEND settings "${name}=${value}")
  endforeach()
  set(${variable} "${settings}" PARENT_SCOPE)
endfunction()

get_settings(before)
add_subdirectory(${CUACTOR_SOURCE_DIR} cuactor)
get_settings(after)
if(NOT before STREQUAL after)
  message(FATAL_ERROR "cuactor changed its parent's settings from\n${before}\nto\n${after}")
endif()

get_directory_property(folders DIRECTORY ${CUACTOR_SOURCE_DIR} SUBDIRECTORIES)
if(folders)
  message(FATAL_ERROR "cuactor builds more than its library: ${folders}")
endif()

add_executable(first ${CUACTOR_SOURCE_DIR}/examples/first.cpp)
target_link_libraries(first PRIVATE cuactor::cuactor)

cuactor_embed_kernels(first NAME kernels SOURCES ${CUACTOR_SOURCE_DIR}/examples/embedded/axpy.cu)

# It is there for a project that asks for it.
if(TARGET cuactor::serving)
  add_executable(serving ../installed/serving.cpp)
  target_link_libraries(serving PRIVATE cuactor::serving)
endif()
