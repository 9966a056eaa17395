find_package(PNG REQUIRED)

cuactor_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_executable(classify-tests ${sources})
target_link_libraries(classify-tests PRIVATE classify_networks PNG::PNG)
set_source_files_properties(samples.cpp PROPERTIES
  COMPILE_DEFINITIONS CLASSIFY_SOURCE_ROOT="${PROJECT_SOURCE_DIR}")
add_dependencies(classify-tests classify)
cuactor_add_suite(classify-tests)
cuactor_join(classify-tests classify.cpp .)

# The main job as a user runs it, with every default.
add_test(NAME classify COMMAND classify ${PROJECT_SOURCE_DIR}/examples/classify/cat.png)
set_tests_properties(classify PROPERTIES
  PASS_REGULAR_EXPRESSION "cat.png\n +[0-9.]+%  Egyptian cat\n.*warm run" TIMEOUT 600)
