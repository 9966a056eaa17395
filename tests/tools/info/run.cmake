# Runs PROGRAM, which is cuactor-info, as on good and bad machines.
# A build with CUDA also gives PROFILER, PRETENDER, and the ARCHITECTURES of its kernels.
cmake_minimum_required(VERSION 3.22)

function(expect status)
  cmake_parse_arguments(PARSE_ARGV 1 "" "" "" "ENVIRONMENT;ARGUMENTS;PRINTS")
  execute_process(COMMAND ${CMAKE_COMMAND} -E env ${_ENVIRONMENT} ${PROGRAM} ${_ARGUMENTS}
    RESULT_VARIABLE result OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(NOT result STREQUAL status)
    message(SEND_ERROR "the exit status is ${result}, not ${status}:\n${output}")
  endif()
  foreach(pattern IN LISTS _PRINTS)
    if(NOT output MATCHES "${pattern}")
      message(SEND_ERROR "`${pattern}` is missing from:\n${output}")
    endif()
  endforeach()
endfunction()

set(no_gpu CUDA_VISIBLE_DEVICES=-1)

expect(0 PRINTS "cuactor +${VERSION}\n" "CAF +[0-9]+\\.[0-9]+\\.[0-9]+\n" "driver +[^ ]"
  "CUDA runtime +[^ ]" "cuDNN +[^ ]" "mock:0\n +device +ok, [^\n]*GiB" "convolution +ok"
  "isolated worker +ok" "All checks passed|no usable GPU")
expect(1 ENVIRONMENT ${no_gpu} ARGUMENTS --require-gpu
  PRINTS "What to do.*(no NVIDIA driver|too old|CUDA_VISIBLE_DEVICES|CUACTOR_WITH_CUDA=ON)"
  "There is no usable GPU. The mock works.")
expect(1 ENVIRONMENT ${no_gpu} CUACTOR_WORKER=${PROGRAM}-is-missing
  PRINTS "convolution +ok" "isolated worker +FAILED[^\n]*-is-missing" "What to do.*CUACTOR_WORKER"
  "A check failed")
expect(2 ARGUMENTS --nonsense PRINTS "unknown argument '--nonsense'" "usage:")
expect(0 ARGUMENTS --help PRINTS "--require-gpu")

if(ARCHITECTURES)
  string(REPLACE " " ";" names "${ARCHITECTURES}")
  list(TRANSFORM names PREPEND "kernels +[^\n]*")
  expect(0 ENVIRONMENT ${no_gpu} PRINTS ${names})

  # Cards that the build has no machine code for: one that is too old, and one of the future.
  set(pretended ${no_gpu} LD_PRELOAD=${PRETENDER} ASAN_OPTIONS=verify_asan_link_order=0)
  expect(1 ENVIRONMENT ${pretended} PRETENDED_GPU=35 PRETENDED_DRIVER=99000
    PRINTS "kernels +FAILED[^\n]*no PTX that suits it[^\n]*Turing")
  if(ARCHITECTURES MATCHES "compute_[0-9]+( |$)")
    # The status is 1 because the pretended card does not open.
    expect(1 ENVIRONMENT ${pretended} PRETENDED_GPU=990 PRETENDED_DRIVER=99000
      PRINTS "kernels +ok, but the driver must compile PTX"
      "What to do.*Opening a GPU is slow[^\n]*-DCMAKE_CUDA_ARCHITECTURES=990")
    expect(1 ENVIRONMENT ${pretended} PRETENDED_GPU=990 PRETENDED_DRIVER=11080
      PRINTS "kernels +FAILED[^\n]*for CUDA 11.8, cannot compile PTX[^\n]*Install a driver")
  endif()
endif()

# The self-check also shows the library's NVTX ranges: the application's, and its worker's.
if(PROFILER)
  expect(0 ENVIRONMENT ${no_gpu} NVTX_INJECTION64_PATH=${PROFILER}
    PRINTS "cuactor-info: cuactor/ConvForward\n" "cuactor-info: cuactor/CopyToHost\n"
    "cuactor-worker: cuactor/copy\n" "cuactor-worker: cuactor/[^\n]*[Cc]onv")

  file(CREATE_LINK ${PROFILER} libsanitizer-collection.so SYMBOLIC)
  execute_process(COMMAND ${CMAKE_COMMAND} -E env ${no_gpu}
    NVTX_INJECTION64_PATH=./libsanitizer-collection.so ${PROGRAM}
    OUTPUT_VARIABLE output ERROR_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  if(output MATCHES ": cuactor/")
    message(SEND_ERROR "compute-sanitizer is taken for a profiler:\n${output}")
  endif()
endif()
