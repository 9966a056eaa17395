"""PyTorch's side of one workload of cuactor-bench, which starts this script.

It compiles the workload and answers "ready", with its versions. For each number that it then reads,
it answers the microseconds per call of so many pipelined calls. The workload "wide" stands for all
rows of cuactor-bench-wide, and has a protocol of its own.

With "export" and a folder, it writes the model that the folder is named after, and answers "done".
"""

import functools
import hashlib
import importlib.util
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Call = Callable[[], object]

# Whatever a library prints must not be taken for an answer.
answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
os.dup2(sys.stderr.fileno(), sys.stdout.fileno())


def cudnn_folder() -> str:
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        return ""
    return str(Path(spec.origin).parents[1] / "nvidia" / "cudnn" / "lib")


@functools.cache
def first_order() -> str:
    """Waits until the GPU is this process's alone, since PyTorch chooses kernels by timing them."""
    import torch

    print("ready", torch.__version__, torch.backends.cudnn.version(), file=answers)
    order = sys.stdin.readline()
    if not order:
        sys.exit()
    return order


def microseconds(call: Call, calls: int) -> float:
    import torch

    for _ in range(5):
        call()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls * 1e6


def images(*shape: int) -> Any:
    import torch

    values = torch.randn(*shape, device="cuda", dtype=torch.float16)
    return values.contiguous(memory_format=torch.channels_last)


def convolution() -> Call:
    import torch

    x, w = images(64, 256, 56, 56), images(256, 256, 3, 3)
    return lambda: torch.nn.functional.conv2d(x, w, padding=1)


def attention() -> Call:
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel

    q, k, v = (torch.randn(4, 16, 4096, 128, device="cuda", dtype=torch.bfloat16) for _ in range(3))

    def attend(backend: Any) -> object:
        with sdpa_kernel(backend):
            return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)

    def time_of(call: Call) -> float:
        try:
            return microseconds(call, 20)
        except RuntimeError:  # The card has no such backend.
            return float("inf")

    first_order()
    backends = (
        SDPBackend.FLASH_ATTENTION,
        SDPBackend.CUDNN_ATTENTION,
        SDPBackend.EFFICIENT_ATTENTION,
    )
    return min((functools.partial(attend, backend) for backend in backends), key=time_of)


def compiled_graph(model: Any, inputs: list[Any]) -> Call:
    """The model compiled by Inductor with frozen weights, in a CUDA graph."""
    import torch
    import torch._inductor.config

    def inductor_then_wait(graph: Any, examples: Any) -> Any:
        compiled = torch._inductor.compile(graph, examples)
        first_order()
        return compiled

    def first_output(outputs: Any) -> Any:
        return (outputs[0] if isinstance(outputs, tuple) else outputs).float()

    torch._inductor.config.freezing = True
    fast = torch.compile(model, backend=inductor_then_wait, dynamic=False)
    for _ in range(4):
        fast(*inputs)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = fast(*inputs)

    # The graph holds only addresses, so this keeps what lies there.
    def replay(_alive: object = (fast, inputs, outputs)) -> None:
        graph.replay()

    replay()
    expected = first_output(model(*inputs))
    if not (first_output(outputs) - expected).norm() < 0.05 * expected.norm():
        raise ArithmeticError("the compiled model gave another output")
    return replay


def family_of(model: str) -> Any:
    """Gives the module that has this model, with its `as_baseline` and `export`."""
    import decoders
    import networks

    return decoders if model in decoders.DECODERS else networks


def prepare(workload: str) -> Call:
    """A workload is an operation, or a model with a batch size, as in "resnet50_b32"."""
    operations = {"conv_large": convolution, "attention_causal": attention}
    if workload in operations:
        return operations[workload]()
    model, _, batch = workload.rpartition("_b")
    return compiled_graph(*family_of(model).as_baseline(model, int(batch), "cuda"))


def export(folder: Path) -> None:
    """Leaves the folder as it is if the same code and PyTorch have filled it."""
    import torch

    family = family_of(folder.name)
    origin = f"{torch.__version__} {hashlib.sha256(Path(family.__file__).read_bytes()).hexdigest()}"
    stamp = folder / "origin.txt"
    if not stamp.exists() or stamp.read_text() != origin:
        stamp.unlink(missing_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        with torch.no_grad():
            family.export(folder.name, folder)
        stamp.write_text(origin)
    print("done", file=answers)


def serve(workload: str) -> None:
    import torch

    if not torch.cuda.is_available():
        raise ImportError("this PyTorch sees no GPU")
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    call = prepare(workload)
    order = first_order()
    while order:
        print(microseconds(call, int(order)), file=answers)
        order = sys.stdin.readline()


def share_cores() -> None:
    """There are more of these processes than cores, so each takes two threads that do not spin."""
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "2")
    os.environ.setdefault("OMP_NUM_THREADS", "2")
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def main(command: str, folder: str = "") -> None:
    if command == "cudnn-folder":
        print(cudnn_folder(), file=answers)
        return
    try:
        if command == "wide":
            from wide import pytorch_side

            pytorch_side.serve(answers)
        elif command == "export":
            share_cores()
            export(Path(folder))
        else:
            share_cores()
            serve(command)
    except ImportError as error:
        packages = "torch, torchvision, timm, transformers and onnxscript"
        print(f"{error} ({sys.executable} needs {packages})", file=answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
