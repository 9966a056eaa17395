"""Checks that includes point only down the layers, and that the public API stands alone."""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from includes import Include, includes_of, is_cuda_header, needs_cuda, reached_from

LAYERS = ("base", "device", "kernels", "messages", "actors", "service", "testing")
ENTRY_HEADERS = ("cuactor.hpp", "caf.hpp", "testing.hpp", "worker.hpp")


def brings_cuda(include: Include) -> bool:
    return needs_cuda(include.target) if include.target else is_cuda_header(include.name)


@cache
def headers_for_caf() -> set[Path]:
    """The public headers that only those who include caf.hpp compile."""
    others = [reached_from(Path(entry)) for entry in ENTRY_HEADERS if entry != "caf.hpp"]
    return reached_from(Path("caf.hpp")).difference(*others)


def broken_rules(include: Include, public: set[Path]) -> Iterator[str]:
    folder = include.source.parts[0]
    target = include.target
    if folder in LAYERS:
        level = LAYERS.index(folder)
        if target and target.parts[0] not in LAYERS[: level + 1]:
            yield f"{folder}/ includes only itself and the layers below it"
        if level < LAYERS.index("messages") and include.name.startswith("caf/"):
            yield f"{folder}/ knows nothing of CAF"
        if level >= LAYERS.index("messages") and brings_cuda(include):
            yield f"{folder}/ knows nothing of CUDA"
    allowed = "[a-z_]+|caf/.*" if include.source in headers_for_caf() else "[a-z_]+"
    if include.source in public and not target and not re.fullmatch(allowed, include.name):
        yield "a public header includes only the standard library and other public headers"
    if folder == "examples" and target and target.parts[0] in LAYERS and target not in public:
        yield "examples use only the public API"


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
