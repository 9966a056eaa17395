# cuactor_extract_code(<page> <file>)
#
# Gathers a page's C++ in one file, so that the tests compile and run it. They bring their own
# Catch2, whose headers differ between versions.
function(cuactor_extract_code page file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  file(READ ${page} text)
  set(code "")
  while(text MATCHES "```cpp\n([^`]*)```(.*)")
    string(APPEND code "${CMAKE_MATCH_1}\n")
    set(text "${CMAKE_MATCH_2}")
  endwhile()
  string(REGEX REPLACE "#include <catch2/[^>]*>" "" code "${code}")
  file(CONFIGURE OUTPUT ${file} CONTENT "@code@" @ONLY)
endfunction()

# cuactor_add_manual_test(<page>...)
#
# Adds the test `manual`, which compiles the pages' C++. scripts/check_manual.py has the rules.
function(cuactor_add_manual_test)
  find_package(Python3 REQUIRED)
  set(folders "$<TARGET_PROPERTY:cuactor_caf,INTERFACE_INCLUDE_DIRECTORIES>")
  set(definitions "$<TARGET_PROPERTY:cuactor_caf,INTERFACE_COMPILE_DEFINITIONS>")
  add_test(NAME manual COMMAND_EXPAND_LISTS COMMAND
    Python3::Interpreter ${PROJECT_SOURCE_DIR}/scripts/check_manual.py --pages ${ARGN}
    --compile ${CMAKE_CXX_COMPILER} "-I$<JOIN:${folders},;-I>" "-D$<JOIN:${definitions},;-D>")
  set_tests_properties(manual PROPERTIES LABELS build TIMEOUT 300)
endfunction()
