# All that cuactor::serving needs beyond cuactor: the targets ServingLibraries::linked and
# ServingLibraries::headers, and the programs PROTOC and GRPC_CPP_PLUGIN.

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  # Debian's CMake package of gRPC fails unless the plugins for all languages are installed.
  pkg_check_modules(CUACTOR_GRPC QUIET IMPORTED_TARGET grpc++ protobuf openssl zlib)
endif()
find_program(PROTOC protoc)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin)
find_path(BEAST_INCLUDE_DIR boost/beast.hpp)
find_path(TOML_INCLUDE_DIR toml++/toml.h)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(ServingLibraries
  REQUIRED_VARS CUACTOR_GRPC_FOUND PROTOC GRPC_CPP_PLUGIN BEAST_INCLUDE_DIR TOML_INCLUDE_DIR
  REASON_FAILURE_MESSAGE "./dev setup installs them. -DCUACTOR_WITH_SERVING=OFF does without.")

if(ServingLibraries_FOUND AND NOT TARGET ServingLibraries::linked)
  add_library(ServingLibraries::linked INTERFACE IMPORTED)
  target_link_libraries(ServingLibraries::linked INTERFACE PkgConfig::CUACTOR_GRPC)
  add_library(ServingLibraries::headers INTERFACE IMPORTED)
  target_include_directories(ServingLibraries::headers INTERFACE
    ${BEAST_INCLUDE_DIR} ${TOML_INCLUDE_DIR})
endif()
