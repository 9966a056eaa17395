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
from itertools import chain
from pathlib import Path

from includes import ROOT, includes_of, needs_cuda, reached_from, walk

CLEAN = ROOT / "build/lint/clean"
# These include headers that exist only while their test runs.
UNCHECKED = Path("tests/package/kernels")
PROTOCOL = Path("serving/protocol/inference.proto")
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
    """The file, or those that the build has joined in it."""
    if unit.parent.name != "joined":
        return [unit.resolve()]
    return [Path(name).resolve() for name in re.findall(r'#include "(.+)"', unit.read_text())]


class Build:
    """A configured build folder, which knows how each file is compiled."""

    def __init__(self, tree: Path) -> None:
        self.tree = tree
        self.flags: dict[Path, list[str]] = {}
        self.unit_of: dict[Path, Path] = {}
        for entry in json.loads((tree / "compile_commands.json").read_text()):
            for source in sources_in(Path(entry["file"])):
                self.flags[source] = preprocessor_flags(entry["command"])
                self.unit_of[source] = Path(entry["file"])
        # Headers, and sources that tests compile by themselves, have no command.
        self.default_flags = self.flags.get(ROOT / "tests/support/main.cpp", [])
        self.default_flags = [*self.default_flags, f"-isystem{tree}/generated"]
        self.has_serving = ROOT / "serving/server.cpp" in self.flags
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


def text_to_join(source: Path) -> str:
    """The source, for a file in another folder. Some checks would pass over an included one."""
    lines = (ROOT / source).read_text("utf-8").splitlines()
    for include in includes_of(source):
        if include.target and f'"{include.name}"' in (line := lines[include.line - 1]):
            lines[include.line - 1] = line.replace(include.name, str(ROOT / include.target))
    # The check for duplicate includes starts afresh where a macro changes.
    return "\n".join([*lines, "#undef CUACTOR_NEXT_SOURCE\n"])


class Checker:
    """Runs clang-tidy with a build's flags."""

    def __init__(self, build: Build) -> None:
        self.build = build
        self.version = subprocess.check_output(["clang-tidy", "--version"])
        CLEAN.mkdir(parents=True, exist_ok=True)

    def mark_of(self, file: Path) -> Path:
        """Exists if the file was clean with this content, these headers and these settings."""
        digest = hashlib.sha256(self.version + repr((file, self.build.flags_for(file))).encode())
        paths = reached_from(file) | {up / ".clang-tidy" for up in file.parents}
        if any(include.name.endswith(".pb.h") for include in walk(file)):
            paths.add(PROTOCOL)
        for path in sorted(paths):
            if (ROOT / path).is_file():
                digest.update(bytes(path) + (ROOT / path).read_bytes())
        return CLEAN / digest.hexdigest()

    def run(self, file: Path, like: Path) -> subprocess.CompletedProcess[str]:
        command = ["clang-tidy", "--quiet", str(file), "--", *self.build.flags_for(like)]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)

    def check_together(self, files: list[Path]) -> list[Path]:
        """Checks the files as one, and gives those that are not known to be clean after that."""
        if len(files) == 1:
            return files
        marks = [self.mark_of(file) for file in files]
        # Below the project's root, where clang-tidy finds its settings.
        with tempfile.NamedTemporaryFile(suffix=files[0].suffix, dir=CLEAN.parent) as joined:
            Path(joined.name).write_text("".join(map(text_to_join, files)), "utf-8")
            if self.run(Path(joined.name), like=files[0]).returncode != 0:
                return files
        for mark in marks:
            mark.touch()
        return []

    def check_alone(self, file: Path) -> list[str]:
        """The findings in the file and its headers, each with its notes."""
        mark = self.mark_of(file)
        result = self.run(file, like=file)
        if result.returncode == 0:
            mark.touch()
            return []
        output = result.stdout.replace(f"{self.build.tree}/include/cuactor/", "")
        output = output.replace(f"{ROOT}/", "")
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
    if not build.has_serving:
        print("clang-tidy: left out serving, which this build does not have")
        files = [file for file in files if not {"serve", "serving"} & set(file.parts)]
    units = units_of([file for file in files if not file.is_relative_to(UNCHECKED)])
    checker = Checker(build)
    groups: dict[Path, list[Path]] = {}
    for unit in units:
        if not checker.mark_of(unit).exists():
            groups.setdefault(build.unit_of.get(ROOT / unit, unit), []).append(unit)

    reported = set()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        left = chain.from_iterable(pool.map(checker.check_together, groups.values()))
        for findings in pool.map(checker.check_alone, left):
            for finding in findings:
                if (headline := finding.partition("\n")[0]) not in reported:
                    reported.add(headline)
                    print(finding, end="", flush=True)
    print(f"clang-tidy: {len(reported)} findings in {len(units)} files")
    return 1 if reported else 0


if __name__ == "__main__":
    sys.exit(main())
