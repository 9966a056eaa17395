find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)

add_executable(serve main.cpp)
cuactor_optimise_lightly(main.cpp)
# Inline code in httplib's header calls OpenSSL, which its pkg-config file lists as private.
target_link_libraries(serve PRIVATE classify_networks PkgConfig::httplib ${httplib_STATIC_LIBRARIES}
  CLI11::CLI11 fmt::fmt)
