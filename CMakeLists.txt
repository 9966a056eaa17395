cmake_minimum_required(VERSION 3.22)
project(cuactor VERSION 0.1.0 DESCRIPTION "An actor-based GPU runtime" LANGUAGES CXX)

option(CUACTOR_WITH_CUDA "Build the CUDA backend beside the mock" ON)
set(CUACTOR_WITH_SERVING AUTO CACHE STRING "Build cuactor::serving: ON, OFF, or AUTO where gRPC is")
option(CUACTOR_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(CUACTOR_BUILD_PROGRAMS "Build the examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(CUACTOR_INSTALL "Generate the install rules" ${PROJECT_IS_TOP_LEVEL})
option(CUACTOR_JOIN_SOURCES "Compile related sources as one file, which is faster from cold" ON)
option(CUACTOR_WERROR "Treat compiler warnings as errors" OFF)
set(CUACTOR_CAF_FIRST_TYPE_ID 10000 CACHE STRING "The first of cuactor's 100 type IDs in CAF 1.x")
set(CUACTOR_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

list(PREPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake/modules)
include(cmake/flags.cmake)
include(cmake/sources.cmake)
include(cmake/headers.cmake)
include(cmake/join.cmake)
include(cmake/embed/embed_kernels.cmake)

find_package(Threads REQUIRED)
find_package(CAFCore REQUIRED)
find_package(spdlog REQUIRED)
find_package(fmt REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(PrometheusCore REQUIRED)
find_package(dlpack REQUIRED)
find_package(nlohmann_json REQUIRED)
set(libraries
  CAF::core spdlog::spdlog fmt::fmt prometheus-cpp::core Threads::Threads ${CMAKE_DL_LIBS})
set(header_libraries Eigen3::Eigen dlpack::dlpack nlohmann_json::nlohmann_json)
if(NOT CUACTOR_DEMO_ONLY)
  find_package(Protozero REQUIRED)
  list(APPEND header_libraries protozero::protozero)
endif()

if(CUACTOR_WITH_CUDA)
  include(cmake/cuda.cmake)
  # Never libcuda or NVRTC: a program must start on a machine that has no driver or compiler.
  list(APPEND libraries CUDA::cudart CUDA::cublasLt CUDNN::cudnn)
  list(APPEND header_libraries CUDNN::frontend)
endif()

# What the library's own sources, and the tests that reach inside it, compile with.
add_library(cuactor_internal INTERFACE)
target_compile_definitions(cuactor_internal INTERFACE
  CUACTOR_WITH_CUDA=$<BOOL:${CUACTOR_WITH_CUDA}>)
target_link_libraries(cuactor_internal INTERFACE ${libraries} ${header_libraries})

set(entry_headers cuactor.hpp caf.hpp models.hpp testing.hpp worker.hpp)
set(layers base device kernels messages actors service models testing)
cuactor_link_headers(${PROJECT_BINARY_DIR}/include ${entry_headers} ${layers})
cuactor_forward_moved_headers(moved_headers ${PROJECT_BINARY_DIR}/include)
cuactor_sources(sources ${layers})
# The operations that classify does not use, and that no other operation is built on.
set(further_kernels
  "^kernels/(conv_transpose|grid_sample|indexing|language|nms|quantization|random|resize|sampling|scan|shape|top_k)/")
set(further_requests
  "^messages/ops/((indexing|language|quantization|random|shape|vision)/|reduction/(cumul|top_k))")
if(CUACTOR_DEMO_ONLY)
  list(FILTER sources EXCLUDE REGEX "^(service|testing)/|${further_kernels}|${further_requests}")
  # Of models/, it uses only the weights.
  list(FILTER sources EXCLUDE REGEX
    "^models/((ir|onnx|lowering|operators|specialize|rewrite|precision|rows|run|batching)/|[^/]*$)")
endif()

add_library(cuactor ${sources})
add_library(cuactor::cuactor ALIAS cuactor)
target_compile_features(cuactor PUBLIC cxx_std_20)
target_include_directories(cuactor PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
target_link_libraries(cuactor PRIVATE $<BUILD_INTERFACE:cuactor_internal> ${libraries})
target_compile_options(cuactor PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>)
set_target_properties(cuactor PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  # The static and the shared library then have the same objects.
  DEFINE_SYMBOL ""
  # For cuactor_embed_kernels.
  CUACTOR_WITH_CUDA ${CUACTOR_WITH_CUDA}
  EXPORT_PROPERTIES CUACTOR_WITH_CUDA
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_link_options(cuactor PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
if(CUACTOR_WITH_CUDA)
  list(GET CUDAToolkit_INCLUDE_DIRS 0 toolkit_headers)
  set_source_files_properties(device/cuda/nvrtc.cpp PROPERTIES
    COMPILE_DEFINITIONS CUACTOR_TOOLKIT_HEADERS="${toolkit_headers}")
  set_source_files_properties(device/cuda/modules.cpp PROPERTIES
    COMPILE_DEFINITIONS CUACTOR_ARCHITECTURES="${built_architectures}")
endif()

# For applications that include <cuactor/caf.hpp>.
add_library(cuactor_caf INTERFACE)
add_library(cuactor::caf ALIAS cuactor_caf)
target_link_libraries(cuactor_caf INTERFACE cuactor CAF::core)
set_target_properties(cuactor_caf PROPERTIES EXPORT_NAME caf)
foreach(target cuactor_internal cuactor_caf)
  target_compile_definitions(${target} INTERFACE
    CUACTOR_CAF_FIRST_TYPE_ID=${CUACTOR_CAF_FIRST_TYPE_ID})
endforeach()

cuactor_precompile_headers(cuactor "<fmt/format.h$<ANGLE-R>")
# In a Debug build, fmt's optimisation pragma would break Eigen's intrinsics.
set_source_files_properties(kernels/gemm/gemm.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
# The mock runs whole models through these.
list(FILTER sources INCLUDE REGEX "^kernels/.*\\.cpp$")
cuactor_optimise_under_sanitizers(${sources})

include(cmake/catalogue.cmake)
include(cmake/worker.cmake)
include(cmake/units.cmake)

if(CUACTOR_DEMO_ONLY)
  include(cmake/demo.cmake)
  return()
endif()

include(cmake/serving.cmake)

if(CUACTOR_INSTALL)
  include(cmake/install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(cmake/package.cmake)
  endif()
endif()

if(CUACTOR_BUILD_PROGRAMS OR CUACTOR_BUILD_TESTS OR CUACTOR_INSTALL)
  add_subdirectory(tools/info)
  add_subdirectory(tools/run)
  if(with_serving)
    add_subdirectory(tools/serve)
  endif()
endif()

# The tests run the examples.
if(CUACTOR_BUILD_PROGRAMS OR CUACTOR_BUILD_TESTS)
  add_subdirectory(examples)
endif()
set(benchmarks)
if(CUACTOR_BUILD_PROGRAMS)
  add_subdirectory(bench)
  get_directory_property(benchmarks DIRECTORY bench BUILDSYSTEM_TARGETS)
endif()
if(CUACTOR_BUILD_TESTS)
  enable_testing()
  include(cmake/manual.cmake)
  cuactor_extract_code(${PROJECT_SOURCE_DIR}/docs/testing.md
    ${PROJECT_BINARY_DIR}/include/testing_manual.inc)
  file(GLOB_RECURSE pages CONFIGURE_DEPENDS docs/*.md)
  list(FILTER pages EXCLUDE REGEX "/testing\\.md$")
  cuactor_add_manual_test(
    ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CONTRIBUTING.md ${pages})
  add_subdirectory(tests)
endif()

get_property(suites GLOBAL PROPERTY CUACTOR_SUITES)
cuactor_write_program_list(suites.txt ${suites})
cuactor_write_program_list(benchmarks.txt ${benchmarks})
