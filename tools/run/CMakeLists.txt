find_package(CLI11 REQUIRED)

cuactor_sources(sources .)
add_executable(cuactor-run ${sources})
target_link_libraries(cuactor-run PRIVATE cuactor::cuactor fmt::fmt CLI11::CLI11 Threads::Threads)
target_compile_definitions(cuactor-run PRIVATE CUACTOR_VERSION="${PROJECT_VERSION}")
cuactor_optimise_lightly(${sources})
cuactor_join(cuactor-run run.cpp .)

cuactor_install_program(cuactor-run)
