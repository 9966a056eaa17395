# shellcheck shell=bash
# The part of ./dev that makes a folder or a package for another machine.
# shellcheck disable=SC2154  # The parts of ./dev share its variables.

# The other machine brings its own C and C++ runtimes, and everything of NVIDIA's.
system_libraries='^(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+))\.so'
nvidia_libraries='^lib(cuda|cudart|cudnn.*|cublas.*|cufft|nvrtc.*|nvJitLink|nvidia-.*)\.so'

# Links the programs against one shared libcuactor, which keeps them small. The objects are those of
# the static library, so nothing is compiled twice.
link_shared() {
  local before
  configure
  before=$(cached "$tree" BUILD_SHARED_LIBS)
  # shellcheck disable=SC2064  # `before` is gone by the time of the exit.
  trap "configure -DBUILD_SHARED_LIBS=${before:-OFF}" EXIT
  configure -DBUILD_SHARED_LIBS=ON
  rm -f "$tree"/bin/* # programs that no longer exist
  compile "$@"
}

# copy_libraries BUNDLE: copies the shared libraries that the bundle's programs load.
copy_libraries() {
  local name arrow path
  ldd "$tree"/bin/* | sed 's/ (0x[0-9a-f]*)$//' | sort -u | while read -r name arrow path; do
    if [[ $arrow != '=>' || $name =~ $system_libraries || $name =~ $nvidia_libraries ]]; then
      continue
    fi
    [[ -f $path ]] || fail "cannot bundle $name: $path"
    install -m 755 "$path" "$1/lib/$name"
  done
}

size_of() {
  du --summarize --human-readable --apparent-size "$1" | cut -f 1
}

command_bundle() {
  local bundle=$root/build/bundle file
  set_up_build
  install_packages patchelf:patchelf
  link_shared all

  rm -rf "$bundle"
  mkdir -p "$bundle"/{bench,bin,lib,data,real}
  cp "$tree"/bin/* "$bundle/bin"
  copy_libraries "$bundle"
  for file in "$bundle"/{bin,lib}/*; do
    strip --strip-unneeded "$file"
    # This is a RUNPATH, so LD_LIBRARY_PATH comes first and can choose another cuDNN.
    # shellcheck disable=SC2016  # The loader expands $ORIGIN.
    patchelf --set-rpath '$ORIGIN/../lib:/usr/local/cuda/lib64' "$file"
  done

  cp -R "$root"/tests/classify/data/* "$root/examples/classify/cat.png" "$bundle/data"
  cp -R "$root/tests/fixtures/data" "$bundle/data/fixtures"
  cp -R "$root/tests/train/data" "$bundle/data/train"
  cp -R "$root/tests/generate/data" "$bundle/data/generate"
  cp "$root/tests/generate/drive.py" "$bundle/data/drive_generate.py"
  cp "$root/tests/serve/drive.py" "$bundle/data/drive_serve.py"
  cp -R "$root/tests/onnx/exceptions" "$bundle/data/node-exceptions"
  cp "$root/tests/onnx/make_node_tests.py" "$bundle"
  cp "$root"/tests/onnx/real/*.py "$bundle/real"
  cp "$root/tests/tools/run/drive.py" "$bundle/data/drive_run.py"
  if wants_serving; then
    cp "$root/tests/tools/serve/drive.py" "$bundle/data/drive_cuactor_serve.py"
    mkdir "$bundle/serving"
    cp "$root"/tests/serving/{end_to_end,fleet}/*.py "$bundle/serving"
  fi
  cp "$root"/bench/{pytorch,networks,decoders}.py "$bundle/bench"
  mkdir -p "$bundle/bench/wide/families"
  cp "$root"/bench/wide/{*.py,rows.txt} "$bundle/bench/wide"
  cp "$root"/bench/wide/families/*.py "$bundle/bench/wide/families"
  cp "$root/examples/pytorch/round_trip.py" "$bundle"
  cp "$root/scripts/run-tests" "$tree/suites.txt" "$bundle"
  tar --create --gzip --file "$bundle.tar.gz" --directory "$root/build" bundle
  say "made $bundle ($(size_of "$bundle")) and its archive, bundle.tar.gz ($(size_of "$bundle.tar.gz"))"
}

command_package() {
  set_up_build
  install_packages dpkg-shlibdeps:dpkg-dev file:file
  link_shared cuactor-installed
  cpack --config "$tree/CPackConfig.cmake" -B "$root/build/package"
}
