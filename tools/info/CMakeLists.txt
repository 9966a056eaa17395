add_executable(cuactor-info main.cpp)
target_link_libraries(cuactor-info PRIVATE cuactor::cuactor cuactor_internal)
target_compile_definitions(cuactor-info PRIVATE CUACTOR_VERSION="${PROJECT_VERSION}")

cuactor_install_program(cuactor-info)
