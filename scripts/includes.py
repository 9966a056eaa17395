"""Reads the include lines of the project's C++ and CUDA files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

_INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')
_CONDITION = re.compile(r"\s*#\s*(if|elif|else|endif)(.*)")
_IS_NVCC = re.compile(r"(def| defined)[ (]*__CUDA(CC|_ARCH)__\)?\s*")


@dataclass(frozen=True)
class Include:
    """An include line. Paths are relative to the project's root."""

    source: Path
    line: int
    name: str
    target: Path | None  # None for a header from outside the project
    nvcc_only: bool


def _resolve(source: Path, name: str, quoted: bool) -> Path | None:
    if name.endswith(".pb.h"):  # The build generates it.
        return None
    if not quoted:
        return Path(name.removeprefix("cuactor/")) if name.startswith("cuactor/") else None
    for folder in (*source.parents, Path("tests"), Path("examples"), Path("examples/classify")):
        path = (ROOT / folder / name).resolve()
        if path.is_file() and path.is_relative_to(ROOT):
            return path.relative_to(ROOT)
    return None


@cache
def includes_of(source: Path) -> tuple[Include, ...]:
    """The file's own include lines."""
    if not (ROOT / source).is_file():
        return ()
    found = []
    branches: list[bool] = []
    for number, text in enumerate((ROOT / source).read_text("utf-8").splitlines(), 1):
        if condition := _CONDITION.match(text):
            if condition[1] != "if":
                del branches[-1:]
            if condition[1] != "endif":
                branches.append(bool(_IS_NVCC.fullmatch(condition[2])))
        elif include := _INCLUDE.match(text):
            target = _resolve(source, include[2], quoted=include[1] == '"')
            found.append(Include(source, number, include[2], target, any(branches)))
    return tuple(found)


def walk(source: Path) -> Iterator[Include]:
    """The include lines of the file and of every project header that it reaches."""
    seen = {source}
    pending = [source]
    while pending:
        for include in includes_of(pending.pop()):
            yield include
            if include.target and include.target not in seen:
                seen.add(include.target)
                pending.append(include.target)


def reached_from(source: Path) -> set[Path]:
    """The file and every project header that it reaches."""
    return {source} | {include.target for include in walk(source) if include.target}


def is_cuda_header(name: str) -> bool:
    """Whether a header from outside the project is NVIDIA's, by its name in an include line."""
    return bool(
        re.match(r"cu(da|dnn|blas|rand|fft|pti|b/)|nv|nccl|thrust/|crt/|cooperative_groups", name)
        or re.fullmatch(r"(builtin|driver|library|vector)_types\.h|mma\.h", name)
    )


def needs_cuda(source: Path) -> bool:
    """Whether only a build with the CUDA toolkit can compile the file."""
    return source.suffix in (".cu", ".cuh") or any(
        not include.target and not include.nvcc_only and is_cuda_header(include.name)
        for include in walk(source)
    )
