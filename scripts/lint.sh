# shellcheck shell=bash
# The part of ./dev that formats and checks code.
# shellcheck disable=SC2154  # The parts of ./dev share its variables.

# Sorts the files, or all of the project's, into cpp_files, python_files and shell_files.
find_code() {
  local file files=()
  for file in "$@"; do
    [[ -e $file ]] || fail "there is no file '$file'"
    files+=("$(realpath --relative-to "$root" -- "$file")")
  done
  cd "$root" || exit
  mapfile -d '' files < <(
    find "${files[@]:-.}" \( -path ./build -o -path ./.git -o -name CMakeFiles \) -prune \
      -o -type f -print0 | sed -z 's|^\./||' | sort -zu
  )
  cpp_files=() python_files=() shell_files=()
  for file in "${files[@]}"; do
    case $file in
      *.cpp | *.hpp | *.cu | *.cuh) cpp_files+=("$file") ;;
      *.py) python_files+=("$file") ;;
      *.sh | dev | .ci/run | scripts/run-tests) shell_files+=("$file") ;;
    esac
  done
}

set_up_lint() {
  set_up_venv "$root/build/lint/venv" "$root/scripts/requirements-lint.txt"
}

command_format() {
  find_code "$@"
  set_up_lint
  ((${#cpp_files[@]} == 0)) || clang-format -i "${cpp_files[@]}"
  if ((${#python_files[@]} > 0)); then
    ruff check --quiet --select I --fix "${python_files[@]}"
    ruff format --quiet "${python_files[@]}"
  fi
}

# check NAME COMMAND...: runs the command, and adds the name to `failed` if it fails.
check() {
  say "checking with $1"
  "${@:2}" || failed+=("$1")
}

command_lint() {
  local file failed=() typed_files=()
  find_code "$@"
  set_up_build
  set_up_lint
  configure

  if ((${#shell_files[@]} > 0)); then
    install_packages shellcheck:shellcheck
    check shellcheck shellcheck --external-sources "${shell_files[@]}"
  fi
  if ((${#python_files[@]} > 0)); then
    check "ruff format" ruff format --quiet --diff "${python_files[@]}"
    check ruff ruff check --quiet "${python_files[@]}"
  fi
  for file in "${python_files[@]}"; do
    [[ $file == tests/* ]] || typed_files+=("$file")
  done
  ((${#typed_files[@]} == 0)) || check mypy mypy "${typed_files[@]}"
  if ((${#cpp_files[@]} > 0)); then
    check clang-format clang-format --dry-run --Werror "${cpp_files[@]}"
    check "the include rules" python -B scripts/check_includes.py "${cpp_files[@]}"
    ! wants_serving || compile cuactor-protocol >&2
    check clang-tidy python -B scripts/tidy.py --build "$tree" \
      --jobs "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "${cpp_files[@]}"
  fi

  ((${#failed[@]} == 0)) || fail "these checks failed: $(IFS=, && echo "${failed[*]}")"
  say "all checks passed"
}
