find_package(Catch2 REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/testing.cmake)

add_compile_options(${light_optimisation})

cuactor_sources(sources support)
list(REMOVE_ITEM sources support/main.cpp)
add_library(cuactor_test_support STATIC ${sources} onnx/node_cases.cpp onnx/onnx_writer.cpp)
target_include_directories(cuactor_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(cuactor_test_support PUBLIC cuactor::cuactor cuactor_internal Catch2::Catch2)
cuactor_precompile_headers(cuactor_test_support ${CMAKE_CURRENT_SOURCE_DIR}/support/catch.hpp
  "<cuactor/actors/runtime.hpp$<ANGLE-R>" "<cuactor/messages/ops/copy.hpp$<ANGLE-R>")
set_source_files_properties(support/cases.cpp PROPERTIES
  COMPILE_DEFINITIONS CUACTOR_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures/data")
set(node_tests ${PROJECT_BINARY_DIR}/node-tests)
set_property(SOURCE onnx/node_cases.cpp PROPERTY COMPILE_DEFINITIONS
  BUILT_NODE_TESTS="${node_tests}" NODE_EXCEPTIONS="${CMAKE_CURRENT_SOURCE_DIR}/onnx/exceptions")
cuactor_optimise_under_sanitizers(
  support/cases.cpp support/family.cpp support/fixture.cpp support/operands.cpp)
cuactor_join(cuactor_test_support numbers.cpp "/(cases|family|fixture|operands)\\.cpp$")
cuactor_join(cuactor_test_support onnx.cpp "^onnx/")
cuactor_join(cuactor_test_support support.cpp .)

# Catch2's runner is not ours to check, and takes three times as long to compile when instrumented.
add_library(cuactor_test_runner STATIC support/main.cpp)
target_link_libraries(cuactor_test_runner PRIVATE cuactor_test_support)
if(CUACTOR_SANITIZE)
  target_compile_options(cuactor_test_runner PRIVATE -fno-sanitize=all)
endif()

cuactor_sources(sources base device kernels messages actors models testing examples)
list(FILTER sources EXCLUDE REGEX "^messages/custom/embedded/")
if(CUACTOR_SANITIZE MATCHES "address")
  list(APPEND sources asan/poison.cpp)
endif()
add_executable(cuactor-tests ${sources})
cuactor_add_suite(cuactor-tests)

cuactor_sources(sources service)
add_executable(service-tests ${sources})
cuactor_add_suite(service-tests)
cuactor_join(service-tests service.cpp .)

if(CUACTOR_SANITIZE STREQUAL "thread")
  add_test(NAME chaos COMMAND cuactor-tests "[chaos]~[long]")
  # Also what a worker reports, whose exit status nobody sees.
  set_tests_properties(chaos PROPERTIES FAIL_REGULAR_EXPRESSION ThreadSanitizer TIMEOUT 900)
endif()

set(report messages/custom/embedded/report.cu)
cuactor_embed_kernels(cuactor-tests NAME with_cubins SOURCES ${report}
  messages/custom/embedded/shapes.cu ARCHITECTURES 80 90 PTX 75)
cuactor_embed_kernels(cuactor-tests NAME with_ptx_alone SOURCES ${report} PTX 75)
cuactor_embed_kernels(cuactor-tests NAME with_specific_cubin SOURCES ${report} ARCHITECTURES 90a)
add_dependencies(cuactor-tests example-kernel example-embedded example-fft)

# Cases that need a process of their own. cuactor-tests finds them beside itself.
cuactor_add_programs(programs test- ${CMAKE_CURRENT_SOURCE_DIR}/programs)
foreach(program IN LISTS programs)
  target_link_libraries(${program} PRIVATE cuactor_internal)
  add_dependencies(cuactor-tests ${program})
endforeach()
cuactor_embed_kernels(test-late_work NAME late_kernels SOURCES ${report} PTX 75)

function(add_example_test name expected)
  add_test(NAME example-${name} COMMAND ${CMAKE_COMMAND}
    -DPROGRAM=$<TARGET_FILE:example-${name}> -DEXPECTED=${expected}
    -P ${PROJECT_SOURCE_DIR}/cmake/check_output.cmake)
  set_tests_properties(example-${name} PROPERTIES TIMEOUT 60)
endfunction()
add_example_test(first 13.5)
add_example_test(streams 3)
add_example_test(graph "2 54")
add_example_test(survive "6, device restarted, 6")

add_test(NAME embedded-needs-no-compiler COMMAND ldd $<TARGET_FILE:example-embedded>)
set_tests_properties(embedded-needs-no-compiler PROPERTIES FAIL_REGULAR_EXPRESSION "nvrtc")

file(GLOB sources CONFIGURE_DEPENDS compile_fail/*.cpp)
foreach(source IN LISTS sources)
  cuactor_add_compile_fail_test(${source})
endforeach()

# The cases of these tags run again in a worker process. `cuactor-tests --isolated` runs them all.
add_test(NAME cuactor-tests.isolated COMMAND cuactor-tests --isolated
  "[events],[kernels],[plans],[streams],[copy],[dropout]")
set_tests_properties(cuactor-tests.isolated PROPERTIES
  LABELS "suite;mock" TIMEOUT 900 RUN_SERIAL ON)

cuactor_optimise_under_sanitizers(
  kernels/attention/attention_case.cpp kernels/convolution/convolution_case.cpp)
cuactor_join(cuactor-tests references.cpp "/(attention|convolution)_case\\.cpp$")
cuactor_join(cuactor-tests cases.cpp "(_case|_draws|/fakes)\\.cpp$")
cuactor_join(cuactor-tests kernels.cpp "^kernels/")
cuactor_join(cuactor-tests actors.cpp "^(actors|models)/")
cuactor_join(cuactor-tests messages.cpp .)

# ./dev test installs tests/onnx/requirements.txt there. Otherwise the system's Python must have them.
set(onnx_python ${PROJECT_SOURCE_DIR}/build/onnx-venv/bin/python)
if(NOT EXISTS ${onnx_python})
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  set(onnx_python ${Python3_EXECUTABLE})
endif()

add_subdirectory(classify)
add_subdirectory(generate)
add_subdirectory(onnx)
add_subdirectory(tools/info)
add_subdirectory(tools/run)
if(with_serving)
  add_subdirectory(serving)
  add_subdirectory(serve)
  # ThreadSanitizer cannot see the locks of Debian's gRPC.
  if(NOT CUACTOR_SANITIZE STREQUAL "thread")
    add_subdirectory(tools/serve)
  endif()
endif()
add_subdirectory(train)

# A sanitized library does not link into a plain program.
if(NOT CUACTOR_SANITIZE)
  add_subdirectory(dev)
  add_subdirectory(package)
endif()
