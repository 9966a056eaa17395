# The baselines are hand-written CUDA, so a build with the mock alone has no benchmarks.
if(CUACTOR_WITH_CUDA)
  find_package(CLI11 REQUIRED)
  find_package(nlohmann_json REQUIRED)
  set(one_unit chains.cpp child.cpp copies.cpp operations.cpp pytorch.cpp requests.cpp waiting.cpp)
  add_executable(cuactor-bench
    main.cpp batching.cpp isolation.cpp models.cpp networks.cpp raw.cu ${one_unit})
  target_link_libraries(cuactor-bench PRIVATE
    classify_networks CUDA::cudart CUDNN::cudnn CLI11::CLI11 nlohmann_json::nlohmann_json fmt::fmt)
  set_source_files_properties(${one_unit} PROPERTIES UNITY_GROUP rows)
  set_target_properties(cuactor-bench PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  configure_file(pytorch.py pytorch.py COPYONLY)
endif()
