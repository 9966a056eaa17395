# The tests of the worker process. `cuactor-tests --isolated` runs all the others in one too.

cuactor_sources(isolation_sources ${CMAKE_CURRENT_LIST_DIR})
target_sources(cuactor-tests PRIVATE ${isolation_sources})

add_test(NAME cuactor-tests.isolated COMMAND cuactor-tests --isolated
  "[events],[kernels],[plans],[streams],[copy],[dropout]")
set_tests_properties(cuactor-tests.isolated PROPERTIES
  LABELS "suite;mock" TIMEOUT 900 RUN_SERIAL ON)

add_test(NAME kernel-catalogue COMMAND ${CMAKE_COMMAND} -DKERNELS=${PROJECT_SOURCE_DIR}/kernels
  -P ${CMAKE_CURRENT_LIST_DIR}/check_catalogue.cmake)
