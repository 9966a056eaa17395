"""Runs clang-tidy on C++ and CUDA files in parallel, and remembers the clean ones by content."""

import argparse
import hashlib
import json
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from includes import ROOT, needs_cuda, reached_from

CLEAN = ROOT / "build/lint/clean"
# These include headers that exist only while their test runs.
UNCHECKED = Path("tests/package/kernels")
# Most sources reach one of these. The first that a source reaches gives its `Prelude`.
COMMON_HEADERS = [
    "tests/support/fixture.hpp",
    "messages/request_kind.hpp",
    "device/status.hpp",
    "device/result.hpp",
]
COMMON_FLAGS = ["-std=c++20", "-Wall", "-Wextra", "-Wno-missing-field-initializers"]


def preprocessor_flags(command: str) -> list[str]:
    """The part of a g++ or nvcc command that clang needs. Assertions stay on, to be checked."""
    flags = []
    words = iter(shlex.split(command))
    for word in words:
        if word == "-isystem":
            flags.append(word + next(words))
        elif word.startswith(("-I", "-D", "-isystem")) and word != "-DNDEBUG":
            flags.append(word.replace("-isystem=", "-isystem"))
    return flags


def sources_in(unit: Path) -> list[Path]:
    """The file, or those that CMake has joined in it."""
    if unit.parent.name != "Unity":
        return [unit.resolve()]
    return [Path(name).resolve() for name in re.findall(r'#include "(.+)"', unit.read_text())]


class Build:
    """A configured build folder, which knows how each file is compiled."""

    def __init__(self, tree: Path) -> None:
        self.tree = tree
        self.flags = {
            source: preprocessor_flags(entry["command"])
            for entry in json.loads((tree / "compile_commands.json").read_text())
            for source in sources_in(Path(entry["file"]))
        }
        # Headers, and sources that tests compile by themselves, have no command.
        self.default_flags = self.flags.get(ROOT / "tests/support/main.cpp", [])
        cache = (tree / "CMakeCache.txt").read_text()
        toolkit = re.search(r"^CUDAToolkit_BIN_DIR:\w+=(.*)", cache, re.MULTILINE)
        self.toolkit = Path(toolkit[1]).parent if toolkit else None

    def flags_for(self, file: Path) -> list[str]:
        flags = COMMON_FLAGS + self.flags.get(ROOT / file, self.default_flags)
        if file.suffix in (".cu", ".cuh"):
            # The host pass parses device code too.
            flags += ["-x", "cuda", "--cuda-host-only", f"--cuda-path={self.toolkit}", "-nocudalib"]
            flags += ["-Wno-unknown-cuda-version", "-Wno-pragma-once-outside-header"]
            # nvcc 13 finds CCCL there by itself.
            flags += [f"-isystem{self.toolkit}/include/cccl"]
        return flags


class Prelude:
    """The libraries that a header includes, as a module that clang parses once for all sources."""

    def __init__(self, header: Path, scratch: Path) -> None:
        self.header = header
        reached = sorted(reached_from(header))
        text = "".join((ROOT / path).read_text() for path in reached)
        names = set(re.findall(r"^#include (<\w+>|<fmt/.+>)", text, re.MULTILINE))
        names |= {f'"{ROOT / path}"' for path in reached if path.name == "catch.hpp"}
        source, module_map = scratch / f"{header.stem}.h", scratch / f"{header.stem}.modulemap"
        source.write_text("".join(f"#include {name}\n" for name in sorted(names)))
        module_map.write_text(f'module {header.stem} [system] {{ header "{source}" export * }}')
        self.flags = ["-fmodules", "-fno-implicit-module-maps", f"-fmodules-cache-path={scratch}"]
        self.flags += [f"-fmodule-map-file={module_map}", "-include", str(source)]

    def serves(self, file: Path) -> bool:
        """Only a file that includes all of it anyway, so that it hides no missing include."""
        return file.suffix == ".cpp" and self.header in reached_from(file)


def run(command: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


def check(file: Path, build: Build, version: bytes, preludes: list[Prelude]) -> list[str]:
    """The findings in the file and its headers, each with its notes."""
    command = ["clang-tidy", "--quiet", str(file), "--", *build.flags_for(file)]
    digest = hashlib.sha256(version + repr(command).encode())
    for path in sorted(reached_from(file) | {folder / ".clang-tidy" for folder in file.parents}):
        if (ROOT / path).is_file():
            digest.update(bytes(path) + (ROOT / path).read_bytes())
    mark = CLEAN / digest.hexdigest()
    if mark.exists():
        return []

    flags = next((prelude.flags for prelude in preludes if prelude.serves(file)), [])
    result = run(command + flags)
    if result.returncode != 0 and flags:
        # A prelude is wrong for a file that configures a library by macros.
        result = run(command)
    if result.returncode == 0:
        mark.touch()
        return []
    output = result.stdout.replace(f"{build.tree}/include/cuactor/", "").replace(f"{ROOT}/", "")
    findings = re.split(r"^(?=\S.*: (?:error|warning): )", output, flags=re.MULTILINE)
    return [finding for finding in findings if finding] or [f"{file}: {result.stderr}\n"]


def units_of(files: list[Path]) -> list[Path]:
    """The sources, and the headers that none of them includes."""
    sources = [file for file in files if file.suffix in (".cpp", ".cu")]
    covered = {header for source in sources for header in reached_from(source)}
    return sources + [file for file in files if file not in covered]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="relative to the project's root")
    parser.add_argument("--build", type=Path, required=True, help="a configured build folder")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()

    build = Build(arguments.build.resolve())
    files = [file for file in arguments.files if build.toolkit or not needs_cuda(file)]
    if left_out := len(arguments.files) - len(files):
        print(f"clang-tidy: left out {left_out} files that need the CUDA toolkit")
    units = units_of([file for file in files if not file.is_relative_to(UNCHECKED)])
    version = subprocess.check_output(["clang-tidy", "--version"])
    CLEAN.mkdir(parents=True, exist_ok=True)

    reported = set()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as pool:
        preludes = [Prelude(Path(header), Path(scratch)) for header in COMMON_HEADERS]
        for findings in pool.map(lambda unit: check(unit, build, version, preludes), units):
            for finding in findings:
                if (headline := finding.partition("\n")[0]) not in reported:
                    reported.add(headline)
                    print(finding, end="", flush=True)
    print(f"clang-tidy: {len(reported)} findings in {len(units)} translation units")
    return 1 if reported else 0


if __name__ == "__main__":
    sys.exit(main())
