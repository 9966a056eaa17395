# Empties SCRATCH, and commits the working tree at `root` to a git `repository` in it.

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
