# The libraries that cuactor::serving links beyond those of cuactor, as ServingLibraries::linked.

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  # Debian's CMake package of gRPC fails unless the plugins for all languages are installed.
  pkg_check_modules(CUACTOR_GRPC QUIET IMPORTED_TARGET grpc++ protobuf openssl zlib)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(ServingLibraries
  REQUIRED_VARS CUACTOR_GRPC_FOUND
  REASON_FAILURE_MESSAGE "cuactor::serving needs pkg-config, gRPC, protobuf, OpenSSL and zlib.")

if(ServingLibraries_FOUND AND NOT TARGET ServingLibraries::linked)
  # Abseil's flag for Windows would keep g++ from using our precompiled headers.
  get_property(flags TARGET PkgConfig::CUACTOR_GRPC PROPERTY INTERFACE_COMPILE_OPTIONS)
  list(REMOVE_ITEM flags -DNOMINMAX)
  set_property(TARGET PkgConfig::CUACTOR_GRPC PROPERTY INTERFACE_COMPILE_OPTIONS ${flags})
  add_library(ServingLibraries::linked INTERFACE IMPORTED)
  target_link_libraries(ServingLibraries::linked INTERFACE PkgConfig::CUACTOR_GRPC)
endif()
