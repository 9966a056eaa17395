# `cmake --install`: the libraries, the worker, the public headers, and the package for
# find_package(cuactor).

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/cuactor)

# A shared cuactor then finds the CUDA libraries where its build did.
set_target_properties(cuactor PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS cuactor EXPORT cuactor-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS cuactor_caf EXPORT cuactor-targets)
install(EXPORT cuactor-targets NAMESPACE cuactor:: DESTINATION ${package_dir})

# In a file of its own, which the package reads only where gRPC is.
if(with_serving)
  set_target_properties(cuactor_serving PROPERTIES
    INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS cuactor_serving EXPORT cuactor-serving-targets)
  install(EXPORT cuactor-serving-targets NAMESPACE cuactor:: DESTINATION ${package_dir})
endif()

# Builds all that is installed, and no more. cuactor_install_program adds to it.
add_custom_target(cuactor-installed)
add_dependencies(cuactor-installed cuactor-worker)

file(RELATIVE_PATH library_from_worker ${full_worker_dir} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(cuactor-worker PROPERTIES
  INSTALL_RPATH $ORIGIN/${library_from_worker} INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS cuactor-worker DESTINATION ${worker_dir})

cuactor_included_headers(public_headers "${entry_headers}")
foreach(header IN LISTS public_headers moved_headers)
  cmake_path(GET header PARENT_PATH folder)
  file(REAL_PATH ${PROJECT_BINARY_DIR}/include/cuactor/${header} file)
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/cuactor/${folder})
endforeach()

get_target_property(library_type cuactor TYPE)
configure_file(cmake/cuactor-config.cmake.in cuactor-config.cmake @ONLY)
write_basic_package_version_file(cuactor-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES
  ${PROJECT_BINARY_DIR}/cuactor-config.cmake
  ${PROJECT_BINARY_DIR}/cuactor-config-version.cmake
  DESTINATION ${package_dir})
install(DIRECTORY cmake/modules/ cmake/embed DESTINATION ${package_dir})
