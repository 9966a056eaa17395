# The optional library cuactor::serving. Sets with_serving to whether it is built.

set(with_serving ${CUACTOR_WITH_SERVING})
if(with_serving STREQUAL "AUTO")
  find_package(ServingLibraries QUIET)
  set(with_serving ${ServingLibraries_FOUND})
endif()
if(NOT with_serving)
  return()
endif()
find_package(ServingLibraries REQUIRED)

cuactor_link_headers(${PROJECT_BINARY_DIR}/include serving.hpp serving)

set(generated ${PROJECT_BINARY_DIR}/generated)
set(protocol cuactor/serving/protocol/inference)
set(protocol_sources ${generated}/${protocol}.pb.cc ${generated}/${protocol}.grpc.pb.cc)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${protocol_sources} ${generated}/${protocol}.pb.h ${generated}/${protocol}.grpc.pb.h
  COMMAND ${PROTOC} --proto_path=${PROJECT_BINARY_DIR}/include --cpp_out=${generated}
    --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN} --grpc_out=${generated} ${protocol}.proto
  DEPENDS serving/protocol/inference.proto)
set_source_files_properties(${protocol_sources} PROPERTIES
  COMPILE_OPTIONS "-w;${light_optimisation}")

# What the library's sources, and the tests that reach inside it, compile with.
add_library(cuactor_serving_internal INTERFACE)
target_include_directories(cuactor_serving_internal SYSTEM INTERFACE ${generated})
target_link_libraries(cuactor_serving_internal INTERFACE
  cuactor_internal ServingLibraries::linked ServingLibraries::headers)

cuactor_sources(sources serving)
add_library(cuactor_serving ${sources} ${protocol_sources})
add_library(cuactor::serving ALIAS cuactor_serving)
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

# Boost.Beast's, gRPC's and CAF's headers each take many seconds.
cuactor_join(cuactor_serving http.cpp "^serving/http/")
cuactor_join(cuactor_serving repository.cpp "^serving/repository/")
cuactor_join(cuactor_serving grpc.cpp "^serving/(grpc|client)/")
cuactor_join(cuactor_serving serving.cpp "^serving/")
