cuactor_add_programs(examples example- ${CMAKE_CURRENT_SOURCE_DIR})

# For common/.
include_directories(${CMAKE_CURRENT_SOURCE_DIR})
add_subdirectory(common)
add_subdirectory(classify)
add_subdirectory(generate)
if(with_serving)
  add_subdirectory(serve)
endif()
add_subdirectory(fft)
add_subdirectory(train)
add_subdirectory(embedded)
add_subdirectory(pytorch)

# The small ones would spend most of their time to compile on this header.
list(POP_FRONT examples first)
target_precompile_headers(${first} PRIVATE <cuactor/cuactor.hpp>)
foreach(example IN LISTS examples ITEMS example-embedded)
  target_precompile_headers(${example} REUSE_FROM ${first})
endforeach()
