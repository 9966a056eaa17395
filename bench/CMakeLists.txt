find_package(CLI11 REQUIRED)
configure_file(pytorch.py pytorch.py COPYONLY)
add_subdirectory(wide)

# Its baselines are hand-written CUDA, so a build with the mock alone lacks this program.
if(CUACTOR_WITH_CUDA)
  cuactor_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
  list(REMOVE_ITEM sources main.cpp)
  list(FILTER sources EXCLUDE REGEX "^wide/")
  add_executable(cuactor-bench ${sources})
  cuactor_join(cuactor-bench rows.cpp .)
  target_sources(cuactor-bench PRIVATE main.cpp)
  cuactor_optimise_lightly(main.cpp)
  target_link_libraries(cuactor-bench PRIVATE
    classify_networks CUDA::cudart CUDNN::cudnn CLI11::CLI11 nlohmann_json::nlohmann_json fmt::fmt)
  target_compile_definitions(cuactor-bench PRIVATE BENCH_WITH_CUDA=1)
endif()
