find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_test(NAME serve COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/drive.py
  $<TARGET_FILE:serve> ${PROJECT_SOURCE_DIR}/tests/classify/data mock)
set_tests_properties(serve PROPERTIES LABELS mock TIMEOUT 300)
