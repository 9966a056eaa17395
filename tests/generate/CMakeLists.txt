find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_executable(generate-tests models.cpp)
target_compile_definitions(generate-tests PRIVATE GENERATE_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(generate-tests PRIVATE generate_model)
cuactor_add_suite(generate-tests)

set(drive Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/drive.py
  $<TARGET_FILE:generate> ${CMAKE_CURRENT_SOURCE_DIR}/data mock)
add_test(NAME generate COMMAND ${drive} Program)
set_tests_properties(generate PROPERTIES LABELS mock TIMEOUT 300)

# With the real model, which a sanitized build would take minutes over.
if(NOT CUACTOR_SANITIZE)
  add_test(NAME generate-smollm2 COMMAND ${drive} SmolLM2)
  set_tests_properties(generate-smollm2 PROPERTIES LABELS mock TIMEOUT 900)
endif()
