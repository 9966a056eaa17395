# The baselines are hand-written CUDA, so a build with the mock alone has no benchmarks.
if(CUACTOR_WITH_CUDA)
  find_package(CLI11 REQUIRED)
  cuactor_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
  list(REMOVE_ITEM sources main.cpp)
  add_executable(cuactor-bench ${sources})
  cuactor_join(cuactor-bench rows.cpp .)
  target_sources(cuactor-bench PRIVATE main.cpp)
  cuactor_optimise_lightly(main.cpp)
  target_link_libraries(cuactor-bench PRIVATE
    classify_networks CUDA::cudart CUDNN::cudnn CLI11::CLI11 nlohmann_json::nlohmann_json fmt::fmt)
  configure_file(pytorch.py pytorch.py COPYONLY)
endif()
