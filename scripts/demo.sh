# shellcheck shell=bash
# The part of ./dev that runs the demo. The CUDA backend takes two thirds of a build's time, so the
# demo first finds out how much of it this machine can use.
# shellcheck disable=SC2034,SC2154  # The parts of ./dev share its variables.

oldest_architecture=75 # Turing

# Whether classify's arguments hold a photo, rather than options and their values alone.
names_a_photo() {
  local argument previous=
  for argument in "$@"; do
    if [[ -f $argument || ($argument != -* && ($previous != -* || $previous == *=*)) ]]; then
      return 0
    fi
    previous=$argument
  done
  return 1
}

# option_value OPTION ARGUMENT...: prints the value that classify's arguments give the option.
option_value() {
  local option=$1 argument previous='' value=
  for argument in "${@:2}"; do
    [[ $previous != "$option" ]] || value=$argument
    [[ $argument != "$option="* ]] || value=${argument#*=}
    previous=$argument
  done
  echo "$value"
}

# Sets `cards` to the architectures of the GPUs that cuactor can run on, such as 90 for an H100.
# If there are none, it fails and sets `reason`.
find_cards() {
  local answer card
  cards=()
  if ! has_program nvidia-smi; then
    reason="there is no NVIDIA driver (nvidia-smi was not found)"
  elif [[ ${CUDA_VISIBLE_DEVICES-0} =~ ^(-|$) ]]; then
    reason="CUDA_VISIBLE_DEVICES hides every GPU"
  else
    # With one broken card among several, it fails but still lists the others.
    answer=$(timeout 60 nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>&1) || true
    reason="the NVIDIA driver shows no GPU (nvidia-smi: $(head -n 1 <<<"${answer:-no answer}"))"
    while read -r card; do
      if ((card >= oldest_architecture)); then
        cards+=("$card")
      else
        reason="the GPU (sm_$card) is older than cuactor supports (sm_$oldest_architecture)"
      fi
    done < <(sed -n 's/^\([0-9]\+\)\.\([0-9]\)\s*$/\1\2/p' <<<"$answer" | sort -nu)
  fi
  ((${#cards[@]} > 0))
}

# Prints CMake's list of architectures for `cards`. A card that nvcc does not know gets the PTX of
# the newest architecture before it, which the driver then compiles.
architectures_for_cards() {
  local nvcc card known
  nvcc=$(cached "$root/build/release" CUDAToolkit_NVCC_EXECUTABLE)
  [[ -n $nvcc ]] || nvcc=$(cached "$root/build/probe" CUDAToolkit_NVCC_EXECUTABLE)
  for card in "${cards[@]}"; do
    known=$("$nvcc" --list-gpu-code | sed -n 's/^sm_\([0-9]\+\)$/\1/p' |
      awk -v card="$card" '$1 <= card' | sort -n | tail -n 1)
    if [[ $known == "$card" ]]; then
      echo "$card-real"
    else
      echo "${known:-$oldest_architecture}-virtual"
    fi
  done | uniq | paste -s -d ';'
}

# Whether an earlier command has left the release preset's kernels compiled and up to date.
has_compiled_kernels() {
  local preset=release tree=$root/build/release pending
  [[ -f $tree/bin/cuactor-worker ]] && is_configured_in_full "$tree" || return 1
  # A folder that no longer configures must not stop a demo that can do without it.
  (set_up_build && configure) || return 1
  # Given an absolute path to its file, Ninja's dry run does not stop at the step that runs CMake.
  pending=$(ninja -C "$tree" -f "$tree/build.ninja" -n classify) || return 1
  [[ $pending != *"Building CUDA"* ]]
}

# choose_mock BACKEND REASON
choose_mock() {
  [[ $1 != cuda ]] || fail "--backend cuda cannot run, since $2. --preset release tries anyway"
  say "building the mock backend alone, which runs on the CPU, since $2"
  preset=mock
}

# choose_for_demo BACKEND: sets `preset` and the architectures to compile for, and says why.
choose_for_demo() {
  local backend=$1 cards reason architectures
  if [[ -n $preset ]]; then
    say "building the $preset preset, as --preset asks"
  elif [[ -n ${CUACTOR_CUDA_ARCHITECTURES:-}${CUDAARCHS:-} ||
    ${definitions[*]} =~ -D(CMAKE_CUDA_ARCHITECTURES|CUACTOR_WITH_CUDA)[:=] ]]; then
    choose_preset
    [[ $preset == mock ]] || say "building the release preset, with the CUDA settings that you gave"
  elif has_compiled_kernels; then
    say "using the release preset, since its kernels are compiled already"
    preset=release
  elif [[ $backend == mock ]]; then
    choose_mock "$backend" "--backend mock asks for no more"
  elif ! find_cards; then
    choose_mock "$backend" "$reason"
  elif ! find_toolkit; then
    choose_mock "$backend" "there is a GPU, but $missing_for_cuda was not found"
  else
    preset=release
    architectures=$(cached "$root/build/release" CMAKE_CUDA_ARCHITECTURES)
    if [[ -n $architectures ]]; then
      reason="which build/release remembers from -DCMAKE_CUDA_ARCHITECTURES"
    else
      architectures=$(architectures_for_cards)
      reason="since this machine has ${cards[*]/#/sm_}"
      [[ $architectures != *virtual* ]] ||
        reason+="; nvcc does not know every card here, so the driver will compile PTX on first use"
      # CMake does not remember this, so the next command compiles for all architectures again.
      export CUACTOR_CUDA_ARCHITECTURES=$architectures
    fi
    say "building the CUDA backend for $architectures alone, $reason"
  fi
}

command_demo() {
  install_packages "${demo_packages[@]}"
  choose_for_demo "$(option_value --backend "$@")"
  # Dropping targets from a build folder would make Ninja compile them again later.
  if is_configured_in_full "$root/build/$preset"; then
    set_up_build
  else
    set_up_preset
    definitions+=(-DCUACTOR_DEMO_ONLY=ON)
  fi
  [[ -d $(option_value --model "$@") ]] || set_up_hub_client
  configure
  compile classify >&2
  names_a_photo "$@" || set -- "$root"/examples/classify/cat.png "$@"
  exec "$tree/bin/classify" "$@"
}
