# Writes kernel_list.inc, which names every `extern const Kernel` of the families' headers. From it,
# kernels/catalogue.cpp makes the table in which a worker process finds a kernel by its name.

file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} kernels/*/*.hpp)
if(CUACTOR_DEMO_ONLY)
  list(FILTER headers EXCLUDE REGEX ${further_kernels})
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
set(kernels)
foreach(header IN LISTS headers)
  file(READ ${header} text)
  string(REGEX MATCHALL "\nextern const Kernel [a-z_0-9]+" declared "${text}")
  list(APPEND kernels ${declared})
endforeach()
list(TRANSFORM kernels REPLACE ".* (.+)" "CUACTOR_KERNEL(\\1)\n")
string(JOIN "" kernels ${kernels})
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/kernel_list.inc CONTENT "@kernels@" @ONLY)
