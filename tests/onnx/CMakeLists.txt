find_package(Python3 REQUIRED COMPONENTS Interpreter)

cuactor_sources(sources .)
# These are in cuactor_test_support, for every suite to use.
list(FILTER sources EXCLUDE REGEX "(^|/)(onnx_writer|node_cases)\\.cpp$")
add_executable(onnx-tests ${sources})
cuactor_add_suite(onnx-tests)
cuactor_join(onnx-tests onnx.cpp .)

# ./dev test installs the onnx package there. Without that, the system's Python must have it.
set(python ${PROJECT_SOURCE_DIR}/build/onnx-venv/bin/python)
if(NOT EXISTS ${python})
  set(python ${Python3_EXECUTABLE})
endif()
add_test(NAME onnx-node-cases
  COMMAND ${python} -B ${CMAKE_CURRENT_SOURCE_DIR}/make_node_tests.py ${node_tests})
set_tests_properties(onnx-node-cases PROPERTIES FIXTURES_SETUP node_cases TIMEOUT 300)
set_tests_properties(onnx-tests.mock onnx-tests.cuda PROPERTIES FIXTURES_REQUIRED node_cases)
