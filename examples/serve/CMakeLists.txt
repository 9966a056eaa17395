find_package(CLI11 REQUIRED)

add_executable(serve main.cpp)
cuactor_optimise_lightly(main.cpp)
target_link_libraries(serve PRIVATE classify_networks cuactor::serving CLI11::CLI11 fmt::fmt)
