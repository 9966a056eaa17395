# The include folder of the build, and the headers that are installed from it.

# cuactor_link_headers(<include folder> <header or layer>...)
#
# Headers sit beside their sources, and are included as <cuactor/...> through these links. A layer
# gets a real folder of links, so that forwarding headers can be written beside them.
function(cuactor_link_headers root)
  file(MAKE_DIRECTORY ${root}/cuactor)
  foreach(name IN LISTS ARGN)
    set(entries ${name})
    if(IS_DIRECTORY ${PROJECT_SOURCE_DIR}/${name})
      # A link from an earlier layout would lead a forwarding header into the sources.
      file(GLOB earlier ${root}/cuactor/${name}/*)
      foreach(path ${root}/cuactor/${name} ${earlier})
        if(IS_SYMLINK ${path})
          file(REMOVE ${path})
        endif()
      endforeach()
      file(MAKE_DIRECTORY ${root}/cuactor/${name})
      file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${name}/*)
    endif()
    foreach(entry IN LISTS entries)
      file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${entry} ${root}/cuactor/${entry} SYMBOLIC)
    endforeach()
  endforeach()
endfunction()

# cuactor_forward_moved_headers(<variable> <include folder>)
#
# Writes a header at each old path of moved_headers.txt that includes the new one, and lists them.
function(cuactor_forward_moved_headers variable root)
  set(list ${PROJECT_SOURCE_DIR}/cmake/moved_headers.txt)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list})
  file(STRINGS ${list} moves REGEX "^[^#]")
  set(forwarding)
  foreach(move IN LISTS moves)
    string(REGEX MATCH "^([^ ]+) +([^ ]+)$" move "${move}")
    set(old ${CMAKE_MATCH_1})
    set(new ${CMAKE_MATCH_2})
    file(CONFIGURE OUTPUT ${root}/cuactor/${old} @ONLY
      CONTENT "#pragma once\n\n// This header has moved.\n#include <cuactor/@new@>\n")
    list(APPEND forwarding ${old})
  endforeach()
  set(${variable} ${forwarding} PARENT_SCOPE)
endfunction()

# cuactor_included_headers(<variable> <header>)
#
# The header and all of the project's that it reaches, relative to the project's root.
function(cuactor_included_headers variable header)
  set(found)
  set(pending ${header})
  while(pending)
    list(POP_FRONT pending header)
    if(NOT header IN_LIST found)
      list(APPEND found ${header})
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
      file(STRINGS ${PROJECT_SOURCE_DIR}/${header} includes REGEX "^#include <cuactor/")
      list(TRANSFORM includes REPLACE "^#include <cuactor/([^>]+)>.*" "\\1")
      list(APPEND pending ${includes})
    endif()
  endwhile()
  set(${variable} ${found} PARENT_SCOPE)
endfunction()
