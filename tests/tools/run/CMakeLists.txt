add_test(NAME cuactor-run COMMAND
  ${onnx_python} -B ${CMAKE_CURRENT_SOURCE_DIR}/drive.py $<TARGET_FILE:cuactor-run> mock)
set_tests_properties(cuactor-run PROPERTIES LABELS mock TIMEOUT 300)
