"""PyTorch's side of the protocol in side.hpp."""

import itertools
import json
import math
import signal
import sys
import time
from typing import Any, TextIO

import torch

from .families import FAMILIES, Call, Checked
from .workload import Row, Tensor, hashes_of

Json = dict[str, Any]

DIGEST_PLACES = 256
TIMED_REPLAYS = 7


def digest_of(output: Tensor) -> Json:
    values = output.detach().reshape(-1).double()
    norm = values.norm().item()
    if not math.isfinite(norm):
        return {"norm": None}
    places = hashes_of("places", DIGEST_PLACES, values.device) % values.numel()
    return {"size": values.numel(), "norm": norm, "values": values[places].tolist()}


class Prepared:
    """A row's calls, which on a GPU are captured in a CUDA graph."""

    def __init__(self, row: Row) -> None:
        made = FAMILIES[row.family](row)
        # The graph holds only addresses, so this keeps the inputs alive.
        self.work = made if isinstance(made, Checked) else Checked(made, lambda outputs: outputs)
        self.calls = row.integer("calls")
        self.graph = None
        self.outputs = self.work.call()
        if row.device == "cuda":
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph, stream=torch.cuda.current_stream()):
                self.outputs = self.repeat(self.work.call)
            self.graph.replay()
            torch.cuda.synchronize()

    def repeat(self, call: Call) -> Any:
        """Each result is dropped at once, so that all calls write the same memory, as ours do."""
        for _ in range(self.calls - 1):
            call()
        return call()

    def microseconds_per_replay(self) -> list[float]:
        if self.graph is None:
            start = time.perf_counter()
            self.outputs = self.repeat(self.work.call)
            return [(time.perf_counter() - start) * 1e6]
        events = [torch.cuda.Event(enable_timing=True) for _ in range(TIMED_REPLAYS + 1)]
        self.graph.replay()
        for event in events:
            self.graph.replay()
            event.record()
        torch.cuda.synchronize()
        return [start.elapsed_time(end) * 1e3 for start, end in itertools.pairwise(events)]

    def measure(self) -> Json:
        times = [replay / self.calls for replay in self.microseconds_per_replay()]
        outputs = self.work.compared(self.outputs)
        several = outputs if isinstance(outputs, tuple) else (outputs,)
        return {"times": times, "outputs": [digest_of(output) for output in several]}


class Side:
    def __init__(self) -> None:
        self.device = "cpu"
        self.prepared: dict[str, Prepared] = {}

    def open(self, backend: str) -> Json:
        if backend == "cuda":
            self.device = "cuda"
            # The default stream cannot be captured, and a backward pass runs on the stream of its
            # forward pass. So everything runs on one other stream.
            torch.cuda.set_stream(torch.cuda.Stream())
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.manual_seed(0)
        return {"pytorch": torch.__version__, "cudnn": torch.backends.cudnn.version() or 0}

    def prepare(self, rows: list[Json]) -> Json:
        for row in rows:
            self.prepared[row["name"]] = Prepared(Row(**row, device=self.device))
        return {}

    def time(self, row: Json) -> Json:
        if row["name"] not in self.prepared:
            self.prepare([row])
        return self.prepared.pop(row["name"]).measure()

    def obey(self, order: Json) -> Json:
        try:
            if "open" in order:
                return self.open(order["open"])
            if "prepare" in order:
                return self.prepare(order["prepare"])
            return self.time(order["time"])
        except Exception as error:
            answer: Json = {"error": f"{type(error).__name__}: {error}".splitlines()[0]}
            return answer if self.works() else answer | {"fatal": True}

    def works(self) -> bool:
        """A fault breaks the device, and a failed capture can break the random generator."""
        try:
            torch.rand(1, device=self.device).item()
        except Exception:
            return False
        return True


def serve(answers: TextIO) -> None:
    side = Side()
    for line in sys.stdin:
        order = json.loads(line)
        signal.alarm(order["limit"])
        answer = side.obey(order)
        signal.alarm(0)
        print(json.dumps(answer), file=answers)
