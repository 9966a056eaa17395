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
