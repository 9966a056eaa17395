find_package(CLI11 REQUIRED)

add_library(generate_model STATIC config.cpp decoder.cpp llama.cpp loading.cpp
  prompts.cpp scheduler.cpp stacked_weights.cpp)
target_include_directories(generate_model PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(generate_model PUBLIC examples_common cuactor::cuactor fmt::fmt)
cuactor_join(generate_model model.cpp .)

add_executable(generate main.cpp)
cuactor_optimise_lightly(main.cpp)
target_link_libraries(generate PRIVATE generate_model CLI11::CLI11)
