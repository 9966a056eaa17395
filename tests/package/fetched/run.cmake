# Builds and runs a project that fetches cuactor, as a shared library, from a git repository of the
# working tree. It has the mock alone and no optimisation, for the sake of time.
cmake_minimum_required(VERSION 3.22)

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE ${SCRATCH})
get_filename_component(root ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)
set(repository ${SCRATCH}/cuactor.git)
set(git git --git-dir ${repository} --work-tree ${root} -C ${root})
file(RELATIVE_PATH build ${root} ${CUACTOR_BINARY_DIR})
run(git init --quiet --bare --initial-branch main ${repository})
file(WRITE ${repository}/info/exclude "/${build}\n")
run(${git} add --all)
run(${git} -c user.name=test -c user.email= commit --quiet --no-verify --no-gpg-sign --message tree)

run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR} -B ${SCRATCH}/build -DURL=file://${repository}
  -DCUACTOR_WITH_CUDA=OFF -DBUILD_SHARED_LIBS=ON ${OPTIONS})
run(${CMAKE_COMMAND} --build ${SCRATCH}/build)
run(${CMAKE_COMMAND} -DPROGRAM=${SCRATCH}/build/isolated -DEXPECTED=3
  -P ${root}/cmake/check_output.cmake)
