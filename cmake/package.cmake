# `cpack`: a Debian package of all that `cmake --install` installs.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The cuactor project")
set(CPACK_PACKAGE_DESCRIPTION
  "The library, its headers and CMake package, its worker process, and its programs.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
# Adds the packages of the shared libraries that its programs and library load.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libcaf-dev)

set(depends)
if(NOT BUILD_SHARED_LIBS)
  list(APPEND depends libcaf-dev libspdlog-dev libfmt-dev prometheus-cpp-dev)
  if(with_serving)
    string(APPEND CPACK_DEBIAN_PACKAGE_SUGGESTS
      ", pkg-config, libgrpc++-dev, libprotobuf-dev, libssl-dev, zlib1g-dev")
  endif()
endif()
# By the names in NVIDIA's repository, since the toolkit of this build need not be from a package.
if(CUACTOR_WITH_CUDA)
  set(toolkit ${CUDAToolkit_VERSION_MAJOR}-${CUDAToolkit_VERSION_MINOR})
  set(major cuda-${CUDAToolkit_VERSION_MAJOR})
  list(APPEND depends cuda-cudart-${toolkit} libcublas-${toolkit} libcudnn9-${major})
  if(NOT BUILD_SHARED_LIBS)
    list(APPEND depends cuda-nvcc-${toolkit} libcublas-dev-${toolkit} libcudnn9-dev-${major})
  endif()
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "cuda-nvrtc-${toolkit}, cuda-cudart-dev-${toolkit}")
endif()
list(JOIN depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)

include(CPack)
