# What the examples that run a model share: files, JSON and the hub. They include "common/...".
add_library(examples_common STATIC file.cpp hub.cpp json.cpp)
target_include_directories(examples_common PUBLIC ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(examples_common PUBLIC cuactor::cuactor nlohmann_json::nlohmann_json
  PRIVATE fmt::fmt)
set_source_files_properties(hub.cpp PROPERTIES
  COMPILE_DEFINITIONS EXAMPLES_BUILD_CLIENT="${PROJECT_SOURCE_DIR}/build/venv/bin/hf")
# Configs are small, so the parser's speed matters less than its time to compile.
cuactor_optimise_lightly(json.cpp)
cuactor_join(examples_common common.cpp .)
