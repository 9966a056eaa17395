find_package(Python3 REQUIRED COMPONENTS Interpreter)

set(script Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/demo.py)
add_test(NAME dev.demo_choice COMMAND ${script} Choice)
add_test(NAME dev.demo_cost COMMAND ${script} Cost)
set_tests_properties(dev.demo_choice dev.demo_cost PROPERTIES LABELS build TIMEOUT 300)

# This test configures the project, so it must look for dependencies where this build did.
foreach(name CMAKE_PREFIX_PATH CAF_ROOT)
  foreach(folder IN LISTS ${name})
    set_property(TEST dev.demo_cost APPEND PROPERTY
      ENVIRONMENT_MODIFICATION ${name}=path_list_append:${folder})
  endforeach()
endforeach()
