# A sanitized library does not load into a plain Python.
if(NOT CUACTOR_SANITIZE)
  add_library(example-pytorch MODULE library.cpp)
  target_link_libraries(example-pytorch PRIVATE cuactor::cuactor)
  set_target_properties(example-pytorch PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
endif()
