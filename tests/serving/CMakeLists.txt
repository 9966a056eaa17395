cuactor_sources(sources .)

# These folders have programs of their own.
file(GLOB lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  list(FILTER sources EXCLUDE REGEX "(^|/)${folder}/")
  add_subdirectory(${folder})
endforeach()

add_executable(serving-tests ${sources})
target_link_libraries(serving-tests PRIVATE cuactor::serving cuactor_serving_internal)
cuactor_add_suite(serving-tests)
cuactor_join(serving-tests serving.cpp .)
