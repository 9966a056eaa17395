cuactor_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
list(REMOVE_ITEM sources main.cpp)
add_executable(cuactor-bench-wide ${sources} ../child.cpp ../pytorch.cpp ../report.cpp)
cuactor_join(cuactor-bench-wide wide.cpp .)
target_sources(cuactor-bench-wide PRIVATE main.cpp)
# The device does all the work that is timed, and this code takes long to optimise.
target_compile_options(cuactor-bench-wide PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
target_include_directories(cuactor-bench-wide PRIVATE . ..)
target_link_libraries(cuactor-bench-wide PRIVATE
  cuactor::cuactor CLI11::CLI11 nlohmann_json::nlohmann_json fmt::fmt)
target_compile_definitions(cuactor-bench-wide PRIVATE BENCH_WITH_CUDA=$<BOOL:${CUACTOR_WITH_CUDA}>)
if(CUACTOR_WITH_CUDA)
  target_sources(cuactor-bench-wide PRIVATE ../raw.cu)
  target_link_libraries(cuactor-bench-wide PRIVATE CUDA::cudart CUDNN::cudnn)
else()
  # On the mock it only tries out the rows, so it is built on demand.
  set_target_properties(cuactor-bench-wide PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py)
foreach(file rows.txt ${scripts})
  configure_file(${file} ${file} COPYONLY)
endforeach()
