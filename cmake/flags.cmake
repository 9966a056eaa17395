# How everything in the project is compiled. Apart from the defaults of a top-level build, these
# settings have directory scope, so a parent project sees none of them.

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

  find_program(CUACTOR_CCACHE ccache)
  foreach(language CXX CUDA)
    if(CUACTOR_CCACHE AND NOT DEFINED CMAKE_${language}_COMPILER_LAUNCHER)
      # Without the sloppiness, ccache stores nothing that uses a precompiled header. In depend
      # mode, it does not run the preprocessor a second time.
      set(CMAKE_${language}_COMPILER_LAUNCHER
        env CCACHE_DEPEND=1 CCACHE_SLOPPINESS=pch_defines,time_macros ${CUACTOR_CCACHE})
    endif()
  endforeach()
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# Requests are written with designated initializers that leave most fields out.
set(host_flags -Wall -Wextra -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
# The host code that nvcc generates does not pass these.
set(cxx_flags -Wpedantic -Wshadow -Woverloaded-virtual -Wimplicit-fallthrough)
set(cuda_flags --expt-relaxed-constexpr -Xfatbin=-compress-all)

# For code that takes far longer to compile than to run.
set(light_optimisation $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:Release,RelWithDebInfo>>:-O1>)

if(CUACTOR_WERROR)
  list(APPEND host_flags -Werror)
  list(APPEND cuda_flags --Werror=all-warnings)
endif()

if(CUACTOR_SANITIZE)
  list(APPEND cxx_flags
    -fsanitize=${CUACTOR_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # Instrumentation makes these warn of paths that the source does not have.
    list(APPEND cxx_flags -Wno-maybe-uninitialized -Wno-array-bounds -Wno-stringop-overflow)
    if(CUACTOR_SANITIZE MATCHES "address" AND NOT BUILD_SHARED_LIBS)
      # As a shared library, ASan spends half of the tests' time on finding its thread-local data.
      add_link_options(-static-libasan -static-libubsan)
    endif()
  else()
    # Clang's -Og is its -O1, which takes three times as long on instrumented code.
    string(REPLACE -Og -O0 CMAKE_CXX_FLAGS_DEBUG "${CMAKE_CXX_FLAGS_DEBUG}")
  endif()
  add_link_options(-fsanitize=${CUACTOR_SANITIZE})
  # Instrumented programs are large, and lld links them ten times as fast.
  include(CheckLinkerFlag)
  check_linker_flag(CXX -fuse-ld=lld CUACTOR_HAS_LLD)
  if(CUACTOR_HAS_LLD)
    add_link_options(-fuse-ld=lld)
  endif()
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # g++ 12 reports overlapping copies in std::string's operator+ where there are none.
  list(APPEND host_flags -Wno-restrict)
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # So that ccache can reuse what was compiled with a precompiled header.
  list(APPEND cxx_flags "SHELL:-Xclang -fno-pch-timestamp")
endif()

list(JOIN host_flags "," joined_host_flags)
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:${host_flags};${cxx_flags}>"
  "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags};-Xcompiler=${joined_host_flags}>")
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
