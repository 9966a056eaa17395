set(profiler)
if(CUACTOR_WITH_CUDA)
  add_library(test_profiler MODULE cuda/profiler.cpp)
  target_include_directories(test_profiler SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  set(profiler -DPROFILER=$<TARGET_FILE:test_profiler>)
endif()

add_test(NAME cuactor-info COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:cuactor-info>
  -DVERSION=${PROJECT_VERSION} ${profiler} -P ${CMAKE_CURRENT_SOURCE_DIR}/run.cmake)
set_tests_properties(cuactor-info PROPERTIES TIMEOUT 300)
