# With CUACTOR_DEMO_ONLY, the project ends here: the library and examples/classify. `./dev demo` then
# needs no dependency of the tests or of the other programs. Every preset turns the option off again,
# and the full project reuses the objects, since their commands are the same.

# Unlike include_directories, this leaves the library's own commands alone.
set_property(DIRECTORY APPEND PROPERTY INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/examples)
add_subdirectory(examples/common)
add_subdirectory(examples/classify)

install(CODE [[message(FATAL_ERROR "This folder holds the demo alone. Run ./dev build first.")]])
