add_executable(fleet-load load.cpp load_options.cpp samples.cpp)
target_link_libraries(fleet-load PRIVATE cuactor::serving cuactor_internal)
cuactor_join(fleet-load load.cpp .)

add_test(NAME fleet COMMAND ${onnx_python} -B ${CMAKE_CURRENT_SOURCE_DIR}/drive.py
  $<TARGET_FILE:cuactor-serve> $<TARGET_FILE:fleet-load>
  ${PROJECT_SOURCE_DIR}/docs/several-machines.md)
set_tests_properties(fleet PROPERTIES LABELS mock TIMEOUT 600 RUN_SERIAL ON)
