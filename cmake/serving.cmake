# The optional library cuactor::serving. Sets with_serving to whether it is built.

set(with_serving OFF)
if(CUACTOR_WITH_SERVING)
  find_package(ServingLibraries QUIET)
  find_program(PROTOC protoc)
  find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin)
  find_path(BEAST_INCLUDE_DIR boost/beast.hpp)
  find_path(TOML_INCLUDE_DIR toml++/toml.h)

  set(needs ServingLibraries_FOUND PROTOC GRPC_CPP_PLUGIN BEAST_INCLUDE_DIR TOML_INCLUDE_DIR)
  set(packages "pkg-config libgrpc++-dev libprotobuf-dev libssl-dev zlib1g-dev" protobuf-compiler
    protobuf-compiler-grpc libboost-dev libtomlplusplus-dev)
  set(missing "")
  foreach(need package IN ZIP_LISTS needs packages)
    if(NOT ${need})
      string(APPEND missing " ${package}")
    endif()
  endforeach()

  string(TOUPPER ${CUACTOR_WITH_SERVING} choice)
  if(missing STREQUAL "")
    set(with_serving ON)
  elseif(choice STREQUAL "AUTO")
    message(STATUS "cuactor::serving and cuactor-serve are left out. They need:${missing}")
  else()
    message(FATAL_ERROR "cuactor::serving needs these packages of Debian, or their equivalents:"
      "${missing}. ./dev setup installs them, and -DCUACTOR_WITH_SERVING=OFF does without.")
  endif()
endif()

# Its public headers need only the standard library, so the manual's C++ compiles in any case.
if(with_serving OR CUACTOR_BUILD_TESTS)
  cuactor_link_headers(${PROJECT_BINARY_DIR}/include serving.hpp serving)
endif()
if(NOT with_serving)
  return()
endif()
list(APPEND entry_headers serving.hpp)

set(generated ${PROJECT_BINARY_DIR}/generated)
set(protocol cuactor/serving/protocol/inference)
set(protocol_sources ${generated}/${protocol}.pb.cc ${generated}/${protocol}.grpc.pb.cc)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${protocol_sources} ${generated}/${protocol}.pb.h ${generated}/${protocol}.grpc.pb.h
  COMMAND ${PROTOC} --proto_path=${PROJECT_BINARY_DIR}/include --cpp_out=${generated}
    --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN} --grpc_out=${generated} ${protocol}.proto
  DEPENDS serving/protocol/inference.proto)
# For ./dev lint, which needs the headers and no objects.
add_custom_target(cuactor-protocol DEPENDS ${protocol_sources})
set_source_files_properties(${protocol_sources} PROPERTIES
  COMPILE_OPTIONS "-w;${light_optimisation}")

# What the library's sources, and the tests that reach inside it, compile with.
add_library(cuactor_serving_internal INTERFACE)
target_include_directories(cuactor_serving_internal SYSTEM INTERFACE
  ${generated} ${BEAST_INCLUDE_DIR} ${TOML_INCLUDE_DIR})
target_link_libraries(cuactor_serving_internal INTERFACE cuactor_internal ServingLibraries::linked)

cuactor_sources(sources serving)
add_library(cuactor_serving ${sources} ${protocol_sources})
add_library(cuactor::serving ALIAS cuactor_serving)
add_dependencies(cuactor_serving cuactor-protocol)
target_link_libraries(cuactor_serving
  PUBLIC cuactor
  PRIVATE $<BUILD_INTERFACE:cuactor_serving_internal> ServingLibraries::linked)
target_compile_definitions(cuactor_serving PRIVATE CUACTOR_VERSION="${PROJECT_VERSION}")
set_target_properties(cuactor_serving PROPERTIES
  OUTPUT_NAME cuactor-serving
  EXPORT_NAME serving
  POSITION_INDEPENDENT_CODE ON
  DEFINE_SYMBOL ""
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_link_options(cuactor_serving PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/serving_exports.map)
# A project that has cuactor inside it builds this library only if it links it.
if(NOT PROJECT_IS_TOP_LEVEL AND NOT CUACTOR_INSTALL)
  set_target_properties(cuactor_serving PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

# Reading settings takes far longer to compile than to run.
list(FILTER sources INCLUDE REGEX "^serving/config/")
cuactor_optimise_lightly(${sources})

# Boost.Beast's, gRPC's and CAF's headers each take many seconds.
cuactor_join(cuactor_serving config.cpp "^serving/config/")
cuactor_join(cuactor_serving http.cpp "^serving/http/")
cuactor_join(cuactor_serving repository.cpp "^serving/repository/")
cuactor_join(cuactor_serving grpc.cpp "^serving/(grpc|client)/")
cuactor_join(cuactor_serving serving.cpp "^serving/")
