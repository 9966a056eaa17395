# The target cuactor-worker, and what the library must know to find it and to trust it.

include(GNUInstallDirs)
set(worker_dir ${CMAKE_INSTALL_LIBEXECDIR}/cuactor)
set(full_worker_dir ${CMAKE_INSTALL_FULL_LIBEXECDIR}/cuactor)
file(RELATIVE_PATH worker_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${full_worker_dir})

add_executable(cuactor-worker tools/worker/main.cpp)
target_link_libraries(cuactor-worker PRIVATE cuactor)

# The library cannot depend on a program that links it, so all its other users do.
add_library(cuactor_needs_worker INTERFACE)
add_dependencies(cuactor_needs_worker cuactor-worker)
set(is_worker $<STREQUAL:$<TARGET_PROPERTY:NAME>,cuactor-worker>)
target_link_libraries(cuactor INTERFACE
  $<BUILD_INTERFACE:$<$<NOT:${is_worker}>:cuactor_needs_worker>>)

set_property(SOURCE actors/isolation/search.cpp APPEND PROPERTY COMPILE_DEFINITIONS
  CUACTOR_WORKER_BUILT_IN="$<TARGET_FILE_DIR:cuactor-worker>"
  CUACTOR_WORKER_INSTALLED_IN="${full_worker_dir}"
  CUACTOR_WORKER_FROM_LIBRARY="${worker_from_library}")

# Parameters cross as plain bytes, so a worker from other headers is refused even at one version.
file(GLOB layouts CONFIGURE_DEPENDS kernels/*/parameters.hpp)
foreach(header actors/isolation/fields.hpp actors/isolation/protocol.hpp
    actors/isolation/stream_port.hpp base/dims.hpp base/dtype.hpp base/error.hpp base/scalar.hpp
    kernels/common/blend.hpp kernels/common/window.hpp)
  list(APPEND layouts ${PROJECT_SOURCE_DIR}/${header})
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${layouts})
set(fingerprint "")
foreach(header IN LISTS layouts)
  file(SHA256 ${header} hash)
  string(SHA256 fingerprint ${fingerprint}${hash})
endforeach()
string(SUBSTRING ${fingerprint} 0 12 fingerprint)
set_property(SOURCE actors/isolation/codec.cpp APPEND PROPERTY COMPILE_DEFINITIONS
  CUACTOR_VERSION="${PROJECT_VERSION}" CUACTOR_FINGERPRINT="${fingerprint}")
