set(cuda_options)
if(CUACTOR_WITH_CUDA)
  foreach(name profiler pretended_gpu)
    add_library(test_${name} MODULE cuda/${name}.cpp)
    target_include_directories(test_${name} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  endforeach()
  set(cuda_options -DPROFILER=$<TARGET_FILE:test_profiler>
    -DPRETENDER=$<TARGET_FILE:test_pretended_gpu> "-DARCHITECTURES=${built_architectures}")
endif()

add_test(NAME cuactor-info COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:cuactor-info>
  -DVERSION=${PROJECT_VERSION} ${cuda_options} -P ${CMAKE_CURRENT_SOURCE_DIR}/run.cmake)
set_tests_properties(cuactor-info PROPERTIES TIMEOUT 300)
