option(CUACTOR_TEST_KOKORO "Also test the model Kokoro, which is a download of 330 MB" OFF)

cuactor_sources(sources .)
# These are in cuactor_test_support, for every suite to use.
list(FILTER sources EXCLUDE REGEX "(^|/)(onnx_writer|node_cases)\\.cpp$")
add_executable(onnx-tests ${sources})
cuactor_add_suite(onnx-tests)
cuactor_join(onnx-tests onnx.cpp .)

add_test(NAME onnx-node-cases
  COMMAND ${onnx_python} -B ${CMAKE_CURRENT_SOURCE_DIR}/make_node_tests.py ${node_tests})
set_tests_properties(onnx-node-cases PROPERTIES FIXTURES_SETUP node_cases TIMEOUT 300)
set_tests_properties(onnx-tests.mock onnx-tests.cuda PROPERTIES FIXTURES_REQUIRED node_cases)

add_test(NAME onnx-operator-page
  COMMAND test-operator_page ${PROJECT_SOURCE_DIR}/docs/onnx-operators.md)

# A sanitized build would take minutes over real models.
if(NOT CUACTOR_SANITIZE)
  set(models MiniLM QuantizedMiniLM Piper)
  if(CUACTOR_TEST_KOKORO)
    list(APPEND models Kokoro)
  endif()
  foreach(model IN LISTS models)
    add_test(NAME onnx-real.${model} COMMAND ${onnx_python} -B
      ${CMAKE_CURRENT_SOURCE_DIR}/real/published.py $<TARGET_FILE:cuactor-run> mock ${model})
    set_tests_properties(onnx-real.${model} PROPERTIES LABELS mock TIMEOUT 900)
  endforeach()
endif()
