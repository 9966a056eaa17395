# cuactor_sources(<variable> <folder>...)
#
# The sources in and below the folders. Those that need the CUDA toolkit are in a folder named
# cuda, and a build without CUDA leaves them out.
function(cuactor_sources variable)
  set(sources)
  foreach(folder IN LISTS ARGN)
    file(GLOB_RECURSE found CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
      ${folder}/*.cpp ${folder}/*.cu)
    list(APPEND sources ${found})
  endforeach()
  if(NOT CUACTOR_WITH_CUDA)
    list(FILTER sources EXCLUDE REGEX "(^|/)cuda/")
  endif()
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# cuactor_precompile_headers(<target> <header>...)
#
# Precompiles these and the common standard headers for the target's C++ sources. clang-tidy works
# without them, and so still finds a missing include.
function(cuactor_precompile_headers target)
  set(headers algorithm array atomic chrono cmath condition_variable functional map memory mutex
    numeric optional span string variant vector)
  list(TRANSFORM headers REPLACE ".+" "<\\0$<ANGLE-R>")
  foreach(header IN LISTS headers ARGN)
    target_precompile_headers(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${header}>")
  endforeach()
endfunction()

# cuactor_optimise_lightly(<source>...)
#
# For a program's main file, whose time to compile goes to the parser of its command line.
function(cuactor_optimise_lightly)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS ${light_optimisation})
endfunction()

# cuactor_optimise_under_sanitizers(<source>...)
#
# For loops over whole tensors, which would take most of the tests' time.
function(cuactor_optimise_under_sanitizers)
  if(CUACTOR_SANITIZE)
    # g++ 12 crashes on a header precompiled at another level.
    set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
  endif()
endfunction()

# cuactor_add_programs(<variable> <prefix> <folder>)
#
# Makes each <folder>/<name>.cpp a program <prefix><name> that links cuactor, and lists them.
function(cuactor_add_programs variable prefix folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  set(programs)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    add_executable(${prefix}${name} ${source})
    target_link_libraries(${prefix}${name} PRIVATE cuactor::cuactor)
    list(APPEND programs ${prefix}${name})
  endforeach()
  set(${variable} ${programs} PARENT_SCOPE)
endfunction()

# cuactor_install_program(<target>)
#
# Installs a program, if this build installs anything, so that it finds the library in any prefix.
function(cuactor_install_program target)
  if(CUACTOR_INSTALL)
    file(RELATIVE_PATH library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_target_properties(${target} PROPERTIES
      INSTALL_RPATH $ORIGIN/${library} INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${target})
    add_dependencies(cuactor-installed ${target})
  endif()
endfunction()

# cuactor_write_program_list(<file> <target>...)
#
# Writes the names of the programs among the targets, one a line, for ./dev and the bundle.
function(cuactor_write_program_list file)
  set(content "")
  foreach(target IN LISTS ARGN)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "EXECUTABLE")
      string(APPEND content "${target}\n")
    endif()
  endforeach()
  file(WRITE ${PROJECT_BINARY_DIR}/${file} "${content}")
endfunction()
