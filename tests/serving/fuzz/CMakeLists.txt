option(CUACTOR_FUZZ "Build cuactor-fuzz, which needs Clang's libFuzzer" OFF)
if(NOT CUACTOR_FUZZ)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "CUACTOR_FUZZ needs Clang: set CMAKE_CXX_COMPILER to clang++.")
endif()

# The parsers are compiled again, so that they alone guide the fuzzer and pay for its sanitizers.
set(parsers
  grpc/infer_decode grpc/typed_contents protocol/infer protocol/tensors rest/infer_answer
  rest/infer_body rest/json_document rest/json_elements rest/json_tensor rest/paths rest/raw_body
  rest/repository_body)
list(TRANSFORM parsers REPLACE ".+" "${PROJECT_SOURCE_DIR}/serving/\\0.cpp")

add_executable(cuactor-fuzz fuzzer.cpp ${parsers} ${PROJECT_SOURCE_DIR}/models/onnx/wire.cpp)
target_include_directories(cuactor-fuzz PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(cuactor-fuzz PRIVATE cuactor::cuactor cuactor_serving_internal)
set(sanitize -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(cuactor-fuzz PRIVATE ${sanitize} -O1 -gline-tables-only)
# The library has the reader of protobuf's fields too. The first copy, which is this one, is kept.
target_link_options(cuactor-fuzz PRIVATE ${sanitize} LINKER:--allow-multiple-definition)
cuactor_join(cuactor-fuzz parsers.cpp /serving/)
