# shellcheck shell=bash
# The part of ./dev that installs what is missing, and chooses the preset.
# shellcheck disable=SC2034,SC2154  # The parts of ./dev share its variables.

clang_version=19

# PROGRAM:PACKAGE is also satisfied by such a program on PATH, wherever it came from.
# The demo needs those of the library and of classify. Add nothing else to its list.
demo_packages=(
  c++:g++ cmake:cmake ninja:ninja-build ccache:ccache python3:python3
  libcaf-dev libspdlog-dev libfmt-dev libeigen3-dev prometheus-cpp-dev libdlpack-dev
  nlohmann-json3-dev libcli11-dev libjpeg-dev libpng-dev libexif-dev
)
build_packages=("${demo_packages[@]}" libprotozero-dev git:git catch2)
serving_packages=(
  pkg-config:pkg-config libgrpc++-dev libprotobuf-dev protobuf-compiler protobuf-compiler-grpc
  libboost-dev libssl-dev zlib1g-dev libtomlplusplus-dev
)
serving_test_packages=(openssl:openssl haproxy:haproxy ip:iproute2)

say() {
  printf 'dev: %s\n' "$*" >&2
}

fail() {
  say "$@"
  exit 1
}

has_program() {
  command -v -- "$1" >/dev/null
}

has_package() {
  [[ $(dpkg-query --show --showformat '${db:Status-Status} ' -- "$1" 2>/dev/null) =~ (^| )installed ]]
}

install_packages() {
  local entry missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  for entry in "$@"; do
    if ! { [[ $entry == *:* ]] && has_program "${entry%%:*}"; } && ! has_package "${entry#*:}"; then
      missing+=("${entry#*:}")
    fi
  done
  ((${#missing[@]} > 0)) || return 0

  if ! has_program apt-get; then
    say "there is no apt here; this needs your system's equivalents of: ${missing[*]}"
    return 0
  fi
  if ((EUID != 0)); then
    has_program sudo || fail "as root, run: apt-get install ${missing[*]}"
    apt=(sudo "${apt[@]}")
  fi
  say "installing with apt: ${missing[*]}"
  # One dead source must not stop packages that come from the others.
  "${apt[@]}" update >&2 || say "apt-get update failed; trying with the lists at hand"
  "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null ||
    fail "apt could not install: ${missing[*]}"
}

# Debian's python3 comes without the module that puts pip in a virtual environment.
set_up_pip() {
  python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv ca-certificates
}

# set_up_venv FOLDER REQUIREMENTS: makes a virtual environment, and puts its programs on PATH.
set_up_venv() {
  local venv=$1 requirements=$2 wanted
  # An environment does not survive a move, so its path is part of the stamp.
  wanted=$(echo "$venv" && cat "$requirements")
  if [[ ! -x $venv/bin/python || $(cat "$venv/stamp" 2>/dev/null) != "$wanted" ]]; then
    set_up_pip
    say "installing with pip into ${venv#"$root/"}: $(grep -v "^#" "$requirements" | xargs)"
    python3 -m venv --clear "$venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
      --requirement "$requirements" >&2 || fail "pip could not install ${requirements#"$root/"}"
    echo "$wanted" >"$venv/stamp"
  fi
  export PATH=$venv/bin:$PATH
}

# classify downloads models with it.
set_up_hub_client() {
  set_up_venv "$root/build/venv" "$root/scripts/requirements.txt"
}

# examples/generate/chat.py turns text into tokens with these, and they include the hub's client.
set_up_chat() {
  set_up_venv "$root/build/chat-venv" "$root/examples/generate/requirements.txt"
}

# The tests of ONNX models use onnx and onnxruntime, and those of the server tritonclient. CMake
# finds this Python by its path, so PATH stays.
set_up_onnx() {
  local path=$PATH
  set_up_venv "$root/build/onnx-venv" "$root/tests/onnx/requirements.txt"
  PATH=$path
}

# download_source_package PACKAGE FOLDER: unpacks the upstream source of an installed package
# as FOLDER/source. It leaves the system's package lists alone.
download_source_package() {
  local folder=$2 source
  source=$(dpkg-query --show --showformat '${source:Package}=${source:Version}' -- "$1") ||
    fail "$1 is not a package of this system"
  mkdir -p "$folder"/{lists/partial,parts,source}
  cat /etc/apt/sources.list /etc/apt/sources.list.d/*.list 2>/dev/null |
    sed -n 's/^deb /deb-src /p' >"$folder/sources.list" || true
  awk 'FNR == 1 { print "" } /^Types:/ { $0 = "Types: deb-src" } 1' \
    /etc/apt/sources.list.d/*.sources >"$folder/parts/all.sources" 2>/dev/null || true
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$folder/sources.list"
    -o "Dir::Etc::SourceParts=$folder/parts" -o "Dir::State::Lists=$folder/lists"
    -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=)
  "${apt[@]}" update >/dev/null 2>&1 || true # Not every source has source packages.
  (cd "$folder" && "${apt[@]}" source --download-only --tar-only "$source" >&2) || true
  tar --extract --file "$folder"/*.orig.tar.* --directory "$folder/source" --strip-components 1 ||
    fail "apt could not get the source of $source"
}

# ThreadSanitizer must see CAF's own locks and atomics, or it reports races that are none.
set_up_instrumented_caf() {
  local folder=$root/build/caf-tsan
  local library=$folder/build/lib/libcaf_core.so
  if [[ ! -f $library ]]; then
    say "building the source package of libcaf-dev with ThreadSanitizer, in build/caf-tsan"
    rm -rf "$folder"
    download_source_package libcaf-dev "$folder"
    {
      cmake -S "$folder/source" -B "$folder/build" -G Ninja -DCMAKE_BUILD_TYPE=Debug \
        -DCMAKE_CXX_FLAGS="-std=c++11 -pthread -fsanitize=thread" -DCMAKE_CXX_FLAGS_DEBUG=-g1 \
        -DCAF_NO_{EXAMPLES,IO,OPENCL,OPENSSL,PYTHON,TOOLS,UNIT_TESTS}=ON &&
        cmake --build "$folder/build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
    } >"$folder/log" 2>&1 || fail "CAF did not build; see build/caf-tsan/log"
  fi
  definitions+=("-DCAF_CORE_LIBRARY=$library")
}

# Clang compiles for ASan in under half of g++'s time. Without it, the default compiler serves.
set_up_clang() {
  [[ -z ${CXX:-} && ${definitions[*]} != *-DCMAKE_CXX_COMPILER[:=]* ]] || return 0
  # A build folder keeps its compiler.
  [[ ! -f $tree/build.ninja ]] || return 0
  [[ -n $(apt-cache show "libclang-rt-$clang_version-dev" 2>/dev/null) ]] || return 0
  # llvm has the program that puts names and lines in the reports.
  install_packages "clang-$clang_version" "libclang-rt-$clang_version-dev" "llvm-$clang_version"
  export CXX=clang++-$clang_version
}

# cached FOLDER VARIABLE: prints the value that CMake remembers in a build folder, if any.
cached() {
  [[ ! -f $1/CMakeCache.txt ]] || sed -n "s/^$2:[A-Z]*=//p" "$1/CMakeCache.txt"
}

# Whether a build folder has been configured for more than the demo.
is_configured_in_full() {
  [[ -f $1/suites.txt ]]
}

# Whether the CUDA backend can be built. If not, `missing_for_cuda` names what is absent.
find_toolkit() {
  local probe=$root/build/probe
  [[ ! -f $root/build/release/build.ninja ]] || return 0
  mkdir -p "$probe"
  if ! cmake -S "$root/cmake/probe" -B "$probe" -G Ninja "${definitions[@]}" >"$probe/log" 2>&1; then
    cat "$probe/log" >&2
    fail "CMake could not look for CUDA"
  fi
  missing_for_cuda=$(<"$probe/missing.txt")
  [[ -z $missing_for_cuda ]]
}

choose_preset() {
  preset=release
  if ! find_toolkit; then
    say "using the mock preset: $missing_for_cuda was not found"
    preset=mock
  fi
}

# Installs what `preset` needs beyond the usual packages, and sets its build folder, `tree`.
set_up_preset() {
  [[ $(cmake -S "$root" --list-presets) == *"\"$preset\""* ]] ||
    fail "there is no preset '$preset'; try release, mock, asan or tsan"
  tree=$root/build/$preset
  if [[ $preset == release && ${definitions[*]} != *-DCUDNN_FRONTEND_INCLUDE_DIR* ]]; then
    set_up_pip # CMake downloads cudnn-frontend's headers with it.
  elif [[ $preset == asan ]]; then
    set_up_clang
  elif [[ $preset == tsan && ${definitions[*]} != *-DCAF_* ]]; then
    set_up_instrumented_caf
  fi
}

# The presets turn serving on, unless this command turns it off.
wants_serving() {
  [[ ! " ${definitions[*]^^} " =~ \ -DCUACTOR_WITH_SERVING(:[A-Z]+)?=(OFF|NO|FALSE|0)\  ]]
}

# Installs what a build needs, and sets `preset` and `tree`.
set_up_build() {
  local packages=("${build_packages[@]}")
  ! wants_serving || packages+=("${serving_packages[@]}")
  install_packages "${packages[@]}"
  [[ -n $preset ]] || choose_preset
  set_up_preset
}
