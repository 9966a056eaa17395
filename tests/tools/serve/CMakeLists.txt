find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_test(NAME cuactor-serve COMMAND
  Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/drive.py $<TARGET_FILE:cuactor-serve> mock)
set_tests_properties(cuactor-serve PROPERTIES LABELS mock TIMEOUT 300)
