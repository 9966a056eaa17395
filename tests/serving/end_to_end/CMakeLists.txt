function(add_server_test name)
  add_test(NAME serving.${name} COMMAND
    ${onnx_python} -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}.py $<TARGET_FILE:cuactor-serve> mock)
  set_tests_properties(serving.${name} PROPERTIES LABELS mock TIMEOUT 900)
endfunction()

# A sanitized build would take minutes over MiniLM, and holds on to memory that is free.
if(NOT CUACTOR_SANITIZE)
  add_server_test(triton_clients)
  add_server_test(under_load)
endif()
