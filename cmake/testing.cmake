# cuactor_add_suite(<target>)
#
# Makes an executable a Catch2 suite, with the tests <target>.mock and <target>.cuda. Without a GPU
# the second is skipped, or fails if CUACTOR_REQUIRE_GPU=1 is in the environment.
function(cuactor_add_suite target)
  # The runner comes last, so that the linker keeps the sanitized copy of each inline function.
  target_link_libraries(${target} PRIVATE cuactor_test_support cuactor::cuactor cuactor_test_runner)
  target_precompile_headers(${target} REUSE_FROM cuactor_test_support)
  set_property(GLOBAL APPEND PROPERTY CUACTOR_SUITES ${target})
  foreach(backend mock cuda)
    add_test(NAME ${target}.${backend} COMMAND ${target} --backend ${backend})
    # Some tests measure latency, which a neighbour would spoil.
    set_tests_properties(${target}.${backend} PROPERTIES
      LABELS "suite;${backend}" TIMEOUT 900 RUN_SERIAL ON)
  endforeach()
  set_tests_properties(${target}.cuda PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

# cuactor_add_compile_fail_test(<source>)
#
# The source must compile as it is. With -DMUST_FAIL it must not, and the compiler's output must
# match the first line, `// expect: <regex>`. A second line such as `// only: gcc<13` skips the
# failing half with other compilers.
function(cuactor_add_compile_fail_test source)
  cmake_path(GET source STEM name)
  add_test(NAME compile_fail.${name} COMMAND ${CMAKE_COMMAND}
    -DSOURCE=${source}
    -DINCLUDE_DIR=${PROJECT_BINARY_DIR}/include
    -DCOMPILER=${CMAKE_CXX_COMPILER}
    -DCOMPILER_ID=${CMAKE_CXX_COMPILER_ID}
    -DCOMPILER_VERSION=${CMAKE_CXX_COMPILER_VERSION}
    -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check_compile_fail.cmake)
  set_tests_properties(compile_fail.${name} PROPERTIES
    LABELS build TIMEOUT 300 SKIP_REGULAR_EXPRESSION "-- SKIPPED: ")
endfunction()
