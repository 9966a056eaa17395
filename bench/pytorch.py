"""PyTorch's side of one workload of cuactor-bench, which starts this script.

It compiles the workload and answers "ready", with its versions. For each number that it then reads,
it answers the microseconds per call of so many pipelined calls. The workload "wide" stands for all
rows of cuactor-bench-wide, and has a protocol of its own.
"""

import functools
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


def resnet50() -> Any:
    import torchvision

    return torchvision.models.resnet50()


def vit() -> Any:
    import timm

    return timm.create_model("vit_base_patch16_224")


def network(make: Callable[[], Any], batch: int) -> Call:
    """The model compiled by Inductor with frozen weights, in a CUDA graph."""
    import torch
    import torch._inductor.config

    def inductor_then_wait(graph: Any, inputs: Any) -> Any:
        compiled = torch._inductor.compile(graph, inputs)
        first_order()
        return compiled

    torch._inductor.config.freezing = True
    model = make().eval().cuda().half().to(memory_format=torch.channels_last)
    x = images(batch, 3, 224, 224)
    fast = torch.compile(model, backend=inductor_then_wait, dynamic=False, fullgraph=True)
    for _ in range(4):
        fast(x)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logits = fast(x)

    # The graph holds only addresses, so this keeps what lies there.
    def replay(_alive: object = (fast, x, logits)) -> None:
        graph.replay()

    replay()
    expected = model(x).float()
    if not (logits.float() - expected).norm() < 0.05 * expected.norm():
        raise ArithmeticError("the compiled model gave other logits")
    return replay


WORKLOADS: dict[str, Callable[[], Call]] = {
    "conv_large": convolution,
    "attention_causal": attention,
    "resnet50_b1": lambda: network(resnet50, 1),
    "resnet50_b32": lambda: network(resnet50, 32),
    "vit_b1": lambda: network(vit, 1),
    "vit_b32": lambda: network(vit, 32),
}


def serve(workload: str) -> None:
    # Four processes compile at once.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", str(max((os.cpu_count() or 1) // 4, 1)))
    import torch

    if not torch.cuda.is_available():
        raise ImportError("this PyTorch sees no GPU")
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    call = WORKLOADS[workload]()
    order = first_order()
    while order:
        print(microseconds(call, int(order)), file=answers)
        order = sys.stdin.readline()


def main(command: str) -> None:
    if command == "cudnn-folder":
        print(cudnn_folder(), file=answers)
        return
    try:
        if command == "wide":
            from wide import pytorch_side

            pytorch_side.serve(answers)
        else:
            serve(command)
    except ImportError as error:
        print(f"{error} ({sys.executable} needs torch, torchvision and timm)", file=answers)


if __name__ == "__main__":
    main(sys.argv[1])
