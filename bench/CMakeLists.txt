# The baselines are hand-written CUDA, so a build with the mock alone has no benchmarks.
if(CUACTOR_WITH_CUDA)
  find_package(CLI11 REQUIRED)
  find_package(nlohmann_json REQUIRED)
  add_executable(cuactor-bench main.cpp isolation.cpp models.cpp requests.cpp raw.cu)
  target_link_libraries(cuactor-bench PRIVATE
    classify_networks CUDA::cudart CLI11::CLI11 nlohmann_json::nlohmann_json fmt::fmt)
endif()
