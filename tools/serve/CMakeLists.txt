find_package(CLI11 REQUIRED)

cuactor_sources(sources .)
add_executable(cuactor-serve ${sources})
target_link_libraries(cuactor-serve PRIVATE
  cuactor::serving fmt::fmt spdlog::spdlog CLI11::CLI11 Threads::Threads)
target_compile_definitions(cuactor-serve PRIVATE CUACTOR_VERSION="${PROJECT_VERSION}")
cuactor_optimise_lightly(${sources})
cuactor_join(cuactor-serve serve.cpp .)

cuactor_install_program(cuactor-serve)
