"""Passes PyTorch tensors through cuactor in one process, and checks memory, values and order."""

import argparse
import ctypes
import itertools
import sys
import time
import weakref
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p, py_object
from typing import Any

# Before the library, which then uses the CUDA runtime, cuBLASLt and cuDNN that PyTorch has loaded.
import torch
import torch.utils.dlpack

SIZE = 256
# A capsule keeps the pointer to its name.
FRESH, USED = b"dltensor", b"used_dltensor"
FRESH_VERSIONED, USED_VERSIONED = b"dltensor_versioned", b"used_dltensor_versioned"
READ_ONLY = 1


class VersionedHead(ctypes.Structure):
    """The fields of a DLManagedTensorVersioned that come before its tensor."""

    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager_ctx", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
    )


def declare(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Any:
    function = library[name]
    function.restype, function.argtypes = result, arguments
    return function


capsule_new = declare(ctypes.pythonapi, "PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
capsule_pointer = declare(ctypes.pythonapi, "PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
capsule_rename = declare(ctypes.pythonapi, "PyCapsule_SetName", ctypes.c_int, py_object, c_char_p)


def lend(tensor: torch.Tensor) -> int:
    """Gives a DLManagedTensor*, whose receiver must call its deleter."""
    capsule = torch.utils.dlpack.to_dlpack(tensor)
    pointer: int = capsule_pointer(capsule, FRESH)
    capsule_rename(capsule, USED)
    return pointer


def lend_versioned(tensor: torch.Tensor, read_only: bool) -> int:
    """The same for a DLManagedTensorVersioned*. No PyTorch tensor is read-only of itself."""
    capsule = tensor.__dlpack__(max_version=(1, 0))
    pointer: int = capsule_pointer(capsule, FRESH_VERSIONED)
    capsule_rename(capsule, USED_VERSIONED)
    if read_only:
        VersionedHead.from_address(pointer).flags |= READ_ONLY
    return pointer


class Cuactor:
    def __init__(self, path: str, mock: bool) -> None:
        library = ctypes.CDLL(path)
        self._error = declare(library, "example_error", c_char_p)
        self._close = declare(library, "example_close", None, c_void_p)
        self._live_bytes = declare(library, "example_live_bytes", c_size_t, c_void_p)
        self._multiply = declare(library, "example_multiply", c_void_p, *[c_void_p] * 5)
        self._twice = declare(
            library, "example_twice", c_void_p, c_void_p, c_void_p, c_bool, c_bool
        )
        self._session = self._checked(declare(library, "example_open", c_void_p, c_bool)(mock))

    def _checked(self, pointer: int | None) -> int:
        if pointer is None:
            raise RuntimeError(self._error().decode())
        return pointer

    def multiply(
        self, a: torch.Tensor, b: torch.Tensor, producer: int = 0, consumer: int = 0
    ) -> torch.Tensor:
        """Gives a @ b, and then doubles a. The streams are cudaStream_t."""
        result = self._multiply(self._session, lend(a), lend(b), producer, consumer)
        return torch.utils.dlpack.from_dlpack(capsule_new(self._checked(result), FRESH, None))

    def twice(
        self, x: torch.Tensor, *, in_place: bool, read_only: bool
    ) -> tuple[torch.Tensor, bool]:
        """Gives x + x, and whether that came marked read-only. `read_only` is for both ways."""
        given = lend_versioned(x, read_only)
        result = self._checked(self._twice(self._session, given, in_place, read_only))
        is_marked = bool(VersionedHead.from_address(result).flags & READ_ONLY)
        return torch.utils.dlpack.from_dlpack(capsule_new(result, FRESH_VERSIONED, None)), is_marked

    def live_bytes(self) -> int:
        return int(self._live_bytes(self._session))

    def close(self) -> None:
        self._close(self._session)


def report(claim: str, holds: bool) -> bool:
    print(f"{'ok' if holds else 'FAILED'}: {claim}", flush=True)
    return holds


def eventually(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + 10
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def check_memory(cuactor: Cuactor, device: str) -> list[bool]:
    # Small whole numbers, so that every product is exact. One operand is strided and misaligned.
    a = torch.randint(-4, 5, (SIZE, SIZE + 1), device=device).float()[:, 1:]
    b = torch.randint(-4, 5, (SIZE, SIZE), device=device).float()
    product, doubled = a.cpu() @ b.cpu(), 2 * a.cpu()
    y = cuactor.multiply(a, b)
    results = [
        report("the product is right", torch.equal(y.cpu(), product)),
        report("no copy in: cuactor wrote into PyTorch's tensor", torch.equal(a.cpu(), doubled)),
        report(
            "no copy out: cuactor's pool holds the result and nothing else",
            eventually(lambda: cuactor.live_bytes() == product.nbytes),
        ),
    ]
    lent = weakref.ref(b.untyped_storage())
    del b, y
    results.append(
        report(
            "both sides got their memory back",
            eventually(lambda: lent() is None and cuactor.live_bytes() == 0),
        )
    )
    try:
        cuactor.multiply(a.double(), a)
        refusal = ""
    except RuntimeError as error:
        refusal = str(error)
    return [*results, report("another dtype is refused", "dtype" in refusal)]


def check_versioned(cuactor: Cuactor, device: str) -> list[bool]:
    # No step is taken along the last axis, so its stride may be anything.
    x = torch.arange(3.0, device=device).as_strided((3, 1), (1, 2**62 - 1))
    y, is_marked = cuactor.twice(x, in_place=True, read_only=False)
    results = [
        report(
            "the versioned struct goes both ways without a copy",
            y.data_ptr() == x.data_ptr() and y.tolist() == [[0], [2], [4]] and not is_marked,
        )
    ]
    y, is_marked = cuactor.twice(x, in_place=False, read_only=True)
    results.append(report("a read-only tensor is read", y.tolist() == [[0], [4], [8]]))
    results.append(report("an export is read-only if asked", is_marked))
    try:
        cuactor.twice(x, in_place=True, read_only=True)
        refusal = ""
    except RuntimeError as error:
        refusal = str(error)
    results.append(
        report(
            "a read-only tensor is not written",
            "read-only" in refusal and x.tolist() == [[0], [2], [4]],
        )
    )
    lent = weakref.ref(x.untyped_storage())
    del x, y
    is_back = eventually(lambda: lent() is None and cuactor.live_bytes() == 0)
    return [*results, report("the versioned struct's deleters are called", is_back)]


def race(cuactor: Cuactor, value: int, tell_producer: bool, tell_consumer: bool) -> bool:
    """Whether a late input gives the right result. Where not told, cuactor gets an idle stream."""
    producer, consumer, idle = (torch.cuda.Stream() for _ in range(3))
    a = torch.zeros(SIZE, SIZE, device="cuda")
    b = torch.eye(SIZE, device="cuda")
    seen = torch.zeros_like(a)
    torch.cuda.synchronize()
    with torch.cuda.stream(producer):
        torch.cuda._sleep(400_000_000)  # Clock cycles: about 0.2 s.
        a.fill_(value)
    y = cuactor.multiply(
        a,
        b,
        (producer if tell_producer else idle).cuda_stream,
        (consumer if tell_consumer else idle).cuda_stream,
    )
    with torch.cuda.stream(consumer):
        seen.copy_(y)
    was_early = not producer.query()
    torch.cuda.synchronize()
    return was_early and bool((seen == value).all())


def check_order(cuactor: Cuactor) -> list[bool]:
    values = itertools.count(100)  # So that no earlier result passes for this one.

    def right(tell_producer: bool, tell_consumer: bool) -> int:
        return sum(race(cuactor, next(values), tell_producer, tell_consumer) for _ in range(5))

    # The first use of a kernel waits for the whole GPU, which would hide a race.
    race(cuactor, next(values), True, True)
    both, no_producer, no_consumer = right(True, True), right(False, True), right(True, False)
    return [
        report(f"order is kept, and Python does not wait: {both} of 5 right", both == 5),
        # CUDA may run any two streams in turn, so not every race need be lost.
        report(f"it needs the producer's stream: {no_producer} of 5 without", no_producer < 5),
        report(f"it needs the consumer's stream: {no_consumer} of 5 without", no_consumer < 5),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the path of example-pytorch.so")
    parser.add_argument("--backend", choices=["cuda", "mock"], default="cuda")
    arguments = parser.parse_args()
    mock = arguments.backend == "mock"
    try:
        cuactor = Cuactor(arguments.library, mock)
    except (OSError, RuntimeError) as error:
        print(error, file=sys.stderr)
        return 1
    try:
        print(
            f"PyTorch {torch.__version__} on {'the CPU' if mock else torch.cuda.get_device_name()}"
        )
        results = check_memory(cuactor, "cpu" if mock else "cuda")
        if hasattr(torch._C, "_to_dlpack_versioned"):
            results += check_versioned(cuactor, "cpu" if mock else "cuda")
        else:
            print("skipped: this PyTorch lacks DLPack's versioned struct")
        if not mock:
            results += check_order(cuactor)
    finally:
        cuactor.close()  # It calls PyTorch's last deleters, which need a living interpreter.
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
