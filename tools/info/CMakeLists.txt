add_executable(cuactor-info main.cpp)
target_link_libraries(cuactor-info PRIVATE cuactor::cuactor cuactor_internal)
target_compile_definitions(cuactor-info PRIVATE CUACTOR_VERSION="${PROJECT_VERSION}")

if(CUACTOR_INSTALL)
  file(RELATIVE_PATH library_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(cuactor-info PROPERTIES
    INSTALL_RPATH $ORIGIN/${library_from_program} INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS cuactor-info)
endif()
