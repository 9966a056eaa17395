cuactor_add_programs(examples example- ${CMAKE_CURRENT_SOURCE_DIR})

# For common/.
include_directories(${CMAKE_CURRENT_SOURCE_DIR})
add_subdirectory(classify)
add_subdirectory(serve)
add_subdirectory(fft)
add_subdirectory(train)
add_subdirectory(embedded)
add_subdirectory(pytorch)
