find_package(CLI11 REQUIRED)
foreach(script pytorch.py networks.py decoders.py)
  configure_file(${script} ${script} COPYONLY)
endforeach()
add_subdirectory(wide)

# Its baselines are hand-written CUDA, so a build with the mock alone lacks this program.
if(CUACTOR_WITH_CUDA)
  cuactor_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
  list(REMOVE_ITEM sources main.cpp)
  list(FILTER sources EXCLUDE REGEX "^wide/")
  if(NOT with_serving)
    list(REMOVE_ITEM sources serving.cpp)
  endif()
  add_executable(cuactor-bench ${sources})
  cuactor_join(cuactor-bench rows.cpp .)
  target_sources(cuactor-bench PRIVATE main.cpp)
  cuactor_optimise_lightly(main.cpp)
  target_link_libraries(cuactor-bench PRIVATE
    classify_networks generate_model CUDA::cudart CUDNN::cudnn
    CLI11::CLI11 nlohmann_json::nlohmann_json fmt::fmt)
  target_compile_definitions(cuactor-bench PRIVATE
    BENCH_WITH_CUDA=1 BENCH_WITH_SERVING=$<BOOL:${with_serving}>)
  if(with_serving)
    target_link_libraries(cuactor-bench PRIVATE cuactor::serving)
    add_dependencies(cuactor-bench cuactor-serve)
  endif()
endif()
