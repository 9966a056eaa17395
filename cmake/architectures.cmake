# Which GPU architectures the kernels are compiled for. These functions need no project, so that a
# test can give them the lists of other toolkits.

# cuactor_toolkit_architectures(<variable> <nvcc>)
#
# The architectures that this nvcc can make machine code for, as numbers such as 90.
function(cuactor_toolkit_architectures variable nvcc)
  execute_process(COMMAND ${nvcc} --list-gpu-code OUTPUT_VARIABLE codes COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[0-9]+" numbers "${codes}")
  list(REMOVE_DUPLICATES numbers)
  list(SORT numbers COMPARE NATURAL)
  set(${variable} ${numbers} PARENT_SCOPE)
endfunction()

# cuactor_default_architectures(<variable> <toolkit's architectures> <host processor>)
#
# A value for CMAKE_CUDA_ARCHITECTURES with machine code for every card from Turing on that the
# toolkit knows, and PTX for newer cards.
function(cuactor_default_architectures variable known processor)
  set(oldest 75) # Turing
  # Hopper is the newest architecture that the kernels have code of their own for. So newer PTX
  # would add nothing, and would suit fewer cards.
  set(ptx 90)
  # These GPUs are part of an Arm chip, and each needs machine code of its own.
  set(embedded 87 88 101 110)

  set(chosen)
  set(covered_major 0)
  foreach(number IN LISTS known)
    math(EXPR major "${number} / 10")
    if(number IN_LIST embedded)
      if(processor MATCHES "aarch64|arm64")
        list(APPEND chosen ${number}-real)
      endif()
    elseif(number GREATER_EQUAL oldest AND major GREATER covered_major)
      # Machine code also runs on the later cards of its major version, as sm_80's does on sm_89.
      list(APPEND chosen ${number}-real)
      set(covered_major ${major})
    endif()
  endforeach()
  # A bare number stands for both machine code and PTX.
  list(TRANSFORM chosen REPLACE "^${ptx}-real$" ${ptx})
  set(${variable} ${chosen} PARENT_SCOPE)
endfunction()

# cuactor_name_architectures(<variable> <value of CMAKE_CUDA_ARCHITECTURES> <toolkit's architectures>)
#
# What such a build holds, in nvcc's words: "sm_80 sm_90 compute_90" for `80-real;90`. It is empty
# where that cannot be told, as for OFF.
function(cuactor_name_architectures variable architectures known)
  if(architectures STREQUAL "native")
    set(architectures ${CMAKE_CUDA_ARCHITECTURES_NATIVE})
  elseif(architectures MATCHES "^all(-major)?$")
    # Both have the PTX of the newest major version. all-major keeps the oldest architecture too.
    set(majors ${known})
    list(FILTER majors INCLUDE REGEX "0$")
    list(GET majors -1 newest)
    if(architectures STREQUAL "all-major")
      list(GET known 0 oldest)
      set(known ${oldest} ${majors})
    endif()
    list(TRANSFORM known APPEND -real OUTPUT_VARIABLE architectures)
    list(APPEND architectures ${newest}-virtual)
  endif()

  set(names)
  foreach(entry IN LISTS architectures)
    if(entry MATCHES "^([0-9]+[af]?)(-real)?$")
      list(APPEND names sm_${CMAKE_MATCH_1})
    endif()
    if(entry MATCHES "^([0-9]+[af]?)(-virtual)?$")
      list(APPEND names compute_${CMAKE_MATCH_1})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES names)
  list(JOIN names " " names)
  set(${variable} "${names}" PARENT_SCOPE)
endfunction()
