"""Checks that includes follow the order of the folders, and that the public API stands alone."""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from includes import ROOT, Include, includes_of, is_cuda_header, needs_cuda, reached_from

# From the bottom up. A file includes only its own line and those before it, and belongs to the
# longest name that matches its path.
FOLDERS = (
    "base",
    "base/async",
    "device/code",
    "device/memory",
    "device/tuning",
    "device",
    "kernels/core",
    "kernels/common",
    "kernels/common/cuda",
    "kernels",
    "messages/queue",
    "messages/tensor",
    "messages/request",
    "messages/commands",
    "messages/transfer",
    "messages",
    "messages/ops",
    "messages/custom",
    "messages/graph",
    "actors/config",
    "actors/mail",
    "actors/isolation",
    "actors/state",
    "actors/stream actors/auto_graph",
    "actors/handles",
    "actors",
    "service",
    "models/files",
    "models/weights",
    "models/ir",
    "models/onnx",
    "models/lowering",
    "models/operators",
    "models/specialize",
    "models/rewrite",
    "models/precision",
    "models/rows",
    "models/run models/batching models",
    "serving/net",
    "serving/http",
    "serving/repository",
    "serving/config",
    "serving/protocol",
    "serving/rest serving/grpc",
    "serving/client serving",
    "testing",
)
LEVELS = {Path(name): level for level, names in enumerate(FOLDERS) for name in names.split()}
ENTRY_HEADERS = ("cuactor.hpp", "caf.hpp", "models.hpp", "serving.hpp", "testing.hpp", "worker.hpp")


def brings_cuda(include: Include) -> bool:
    return needs_cuda(include.target) if include.target else is_cuda_header(include.name)


@cache
def headers_for_caf() -> set[Path]:
    """The public headers that only those who include caf.hpp compile."""
    others = [reached_from(Path(entry)) for entry in ENTRY_HEADERS if entry != "caf.hpp"]
    return reached_from(Path("caf.hpp")).difference(*others)


def folder_of(file: Path) -> Path | None:
    """Its entry in LEVELS, or None outside the library's folders."""
    return next((folder for folder in file.parents if folder in LEVELS), None)


def broken_library_rules(include: Include, folder: Path) -> Iterator[str]:
    layer = folder.parts[0]
    if include.target:
        target = folder_of(include.target)
        if target is None or LEVELS[target] > LEVELS[folder]:
            yield f"{folder}/ includes only itself and the folders before it in check_includes.py"
        if folder.name in ("files", "weights") and include.target.parts[0] == "service":
            yield f"{folder}/ does without service/, which the demo's build leaves out"
    if layer in ("base", "device", "kernels", "messages") and include.name.startswith("caf/"):
        yield f"{layer}/ knows nothing of CAF"
    if brings_cuda(include) and not include.nvcc_only:
        if layer not in ("device", "kernels"):
            yield f"{layer}/ knows nothing of CUDA"
        elif "cuda" not in include.source.parts:
            yield "what needs the CUDA toolkit belongs in a folder named cuda"


def broken_rules(include: Include, public: set[Path]) -> Iterator[str]:
    target = include.target
    if target and not (ROOT / target).is_file():
        yield "there is no such header; cmake/moved_headers.txt may say where it is now"
        return
    if folder := folder_of(include.source):
        yield from broken_library_rules(include, folder)
    allowed = "[a-z_]+|caf/.*" if include.source in headers_for_caf() else "[a-z_]+"
    if include.source in public and not target and not re.fullmatch(allowed, include.name):
        yield "a public header includes only the standard library and other public headers"
    if include.source.parts[0] == "examples" and target and folder_of(target):
        yield f"examples include only the entry headers: {', '.join(ENTRY_HEADERS)}"


def check_sources(sources: list[Path]) -> list[str]:
    public = {header for entry in ENTRY_HEADERS for header in reached_from(Path(entry))}
    return [
        f"{source}:{include.line}: {include.name}: {rule}"
        for source in sources
        for include in includes_of(source)
        for rule in broken_rules(include, public)
    ]


def check_mock_build(tree: Path) -> list[str]:
    """Asks what the compiler read: a machine may have CUDA's headers on its default path."""
    output = subprocess.check_output(["ninja", "-C", tree, "-t", "deps"], text=True)
    if "#deps" not in output:
        return [f"nothing has been built in {tree}"]
    problems: dict[str, str] = {}
    product = ""
    for line in output.splitlines():
        if not line.startswith(" "):
            product = line.partition(":")[0]
        elif line.endswith(".h") and is_cuda_header(Path(line).name):
            problems.setdefault(product, f"{product} includes {line.strip()}")
    return list(problems.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", type=Path, help="relative to the project's root")
    parser.add_argument("--mock-build", type=Path, help="a build that must include no CUDA header")
    arguments = parser.parse_args()
    problems = check_sources(arguments.sources)
    if arguments.mock_build:
        problems += check_mock_build(arguments.mock_build)
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
