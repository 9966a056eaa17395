add_executable(example-fft main.cpp)
target_link_libraries(example-fft PRIVATE cuactor::cuactor)
# Some installations of the toolkit leave cuFFT out.
if(CUACTOR_WITH_CUDA AND TARGET CUDA::cufft)
  target_sources(example-fft PRIVATE cuda/fft.cpp)
  target_compile_definitions(example-fft PRIVATE WITH_CUFFT)
  target_link_libraries(example-fft PRIVATE CUDA::cufft)
endif()
