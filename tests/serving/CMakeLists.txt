cuactor_sources(sources .)

# These folders have programs of their own.
file(GLOB lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  list(FILTER sources EXCLUDE REGEX "(^|/)${folder}/")
  if(NOT CUACTOR_SANITIZE STREQUAL "thread")
    add_subdirectory(${folder})
  endif()
endforeach()
# ThreadSanitizer cannot see the locks inside the system's gRPC, and reports races that are none.
if(CUACTOR_SANITIZE STREQUAL "thread")
  list(FILTER sources EXCLUDE REGEX "(^|/)(grpc|client)/")
endif()

add_executable(serving-tests ${sources})
target_link_libraries(serving-tests PRIVATE cuactor::serving cuactor_serving_internal)
cuactor_add_suite(serving-tests)
cuactor_join(serving-tests serving.cpp .)
