"""Exports well-known networks from PyTorch, and compares cuactor-run's results with PyTorch's.

Each export has a process of its own. The table has the relative L2 error at two shapes.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from program import Failure, call, relative_error, run

# Those that take longest to export come first.
MODELS = "swin bert vit deeplabv3 efficientnet convnext mobilenetv3 resnet50 t5 llama whisper"
LIMITS = {"f32": 1e-4, "f16": 2e-2}
CASES = (1, 2)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", help=f"by default all of: {MODELS}")
    add("--program", default=str(Path(__file__).resolve().parent.parent / "bin/cuactor-run"))
    add("--backend", choices=["cuda", "mock"], default="cuda")
    add("--exporter", choices=["old", "new", "both"], default="both")
    add("--opset", type=int, default=14, help="for the old exporter; 14 has norms in parts")
    add("--tiny", action="store_true", help="small networks and inputs, as for the mock")
    add("--folder", type=Path, help="keeps the exports, and reuses those that it holds")
    add("--export-only", action="store_true", help="fill the folder, and run nothing")
    add("--disable-rewrite", action="append", default=[], metavar="NAME")
    add("--jobs", type=int, help="how many exports at once; by default 1.5 for each core")
    add("--timeout", type=float, default=120, help="seconds for each export with its runs")
    add("--total-timeout", type=float, default=float("inf"), help="seconds for all of them")
    add("--job", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    for name in set(options.models) - set(MODELS.split()):
        parser.error(f"there is no model {name}; there are: {MODELS}")
    if not options.export_only and not os.access(options.program, os.X_OK):
        parser.error(f"there is no program {options.program}; --program names cuactor-run")
    return options


def export(name, exporter, folder, options):
    """Writes the model, and each case's inputs with PyTorch's result."""
    import torch
    from architectures import build

    network = build(name, options.tiny)
    # The reference runs on the CPU, whose f32 has no TF32, and needs no CUDA context.
    for case in CASES:
        inputs = network.draw(*network.sizes[case])
        with torch.no_grad():
            expected = network.module(*inputs.values())
        arrays = {key: value.numpy() for key, value in inputs.items()}
        np.savez(folder / f"case{case}.npz", expected=expected.numpy(), **arrays)

    sample = network.draw(*network.sizes[0])
    if exporter == "old":
        axes = dict.fromkeys(sample, network.axes)
        how = {"dynamo": False, "opset_version": options.opset, "dynamic_axes": axes}
    else:
        axes = dict.fromkeys(network.axes, torch.export.Dim.DYNAMIC)
        how = {"dynamo": True, "dynamic_shapes": (tuple(axes for _ in sample),), "verbose": False}
    arguments = tuple(sample.values())
    with torch.no_grad():
        torch.onnx.export(
            network.module, arguments, str(folder / "model.onnx"), input_names=list(sample), **how
        )
    (folder / "complete").touch()


def read_case(folder, case):
    inputs = dict(np.load(folder / f"case{case}.npz"))
    return inputs, inputs.pop("expected")


def error_of(compute, folder, case):
    """`compute` gives the outputs for the inputs."""
    inputs, expected = read_case(folder, case)
    actual = compute(inputs)[0]
    if folder.name.startswith("llama") and actual.shape == expected.shape:
        # With a causal mask, padding on the left attends to nothing. What it gives then has no
        # meaning, and differs between PyTorch and its own export. It must only be finite.
        counts = (inputs["attention_mask"].cumsum(1) > 0)[..., None]
        actual, expected = actual * counts, expected * counts
    return relative_error(actual, expected)


def unfused_in_bert(command, folder):
    """Says which nodes did not end up in the step that should have taken them."""
    import onnx

    inputs, _ = read_case(folder, CASES[-1])
    shapes = [f"--shape={key}={','.join(map(str, value.shape))}" for key, value in inputs.items()]
    table = call(command, "--steps", *shapes).partition("\nSteps\n")[2].partition("\n\n")[0]
    step_of = {}
    for line in table.splitlines()[1:]:
        operator, _, requests, nodes = re.split(r"\s{2,}", line.strip())
        step_of.update(dict.fromkeys(nodes.split(", "), f"{operator} ({requests})"))

    # GELU is a step of its own, or the last part of a product.
    wanted = dict.fromkeys(["Softmax", "Attention"], "AttentionForward")
    wanted |= dict.fromkeys(["ReduceMean", "LayerNormalization"], "LayerNormForward")
    wanted |= dict.fromkeys(["Erf", "Gelu"], "Gelu|Matmul")
    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    return {
        f"{node.op_type} is in {step_of.get(node.name, 'no step')}"
        for node in graph.node
        if not re.search(wanted.get(node.op_type, ""), step_of.get(node.name, ""))
    }


def reference_error(folder, case):
    """onnxruntime's error, which shows whether a mismatch is the export's fault."""
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 2
    session = onnxruntime.InferenceSession(
        folder / "model.onnx", settings, ["CPUExecutionProvider"]
    )
    return error_of(partial(session.run, None), folder, case)


def work(name, exporter, folder, options):
    """One export's process. It reports each result at once, so that a timeout loses none."""

    def report(key, text):
        with (folder / "results").open("a") as file:
            file.write(json.dumps([key, text]) + "\n")

    def compare(dtype, case):
        try:
            error = error_of(partial(run, [*command, "--dtype", dtype]), folder, case)
        except Failure as failure:
            return report("problem", f"{dtype}: {failure}")
        report(f"{dtype} {case}", f"{error:.1e}")
        if not error < LIMITS[dtype]:
            report("problem", f"{dtype}: not under {LIMITS[dtype]:.0e}")
            if dtype == "f32":
                report("problem", f"onnxruntime's error is {reference_error(folder, case):.1e}")

    if not (folder / "complete").exists():
        start = time.monotonic()
        export(name, exporter, folder, options)
        report("export", f"{time.monotonic() - start:.0f} s")
    if options.export_only:
        return
    command = [options.program, folder / "model.onnx", "--backend", options.backend]
    command += [f"--disable-rewrite={rewrite}" for rewrite in options.disable_rewrite]
    with ThreadPoolExecutor(len(LIMITS)) as pool:
        runs = [pool.submit(compare, dtype, case) for case in CASES for dtype in LIMITS]
        if name == "bert" and not options.disable_rewrite:
            unfused = unfused_in_bert(command, folder)
            report("fused", "no" if unfused else "yes")
            for line in sorted(unfused):
                report("problem", line)
    for finished in runs:
        finished.result()


def supervise(name, exporter, root, options, deadline):
    """Starts an export's process, and gives its row of the table and its problems."""
    version = f"old{options.opset}" if exporter == "old" else exporter
    folder = root / f"{name}-{version}{'-tiny' if options.tiny else ''}"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results").write_text("")
    command = [sys.executable, "-B", __file__, *sys.argv[1:], "--job", name, exporter, folder]
    threads = {"OMP_NUM_THREADS": "2", "MKL_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
    # With more threads than cores, one that spins takes time from one that works.
    environment = os.environ | threads | {"OMP_WAIT_POLICY": "PASSIVE", "HF_HUB_OFFLINE": "1"}
    start, problems = time.monotonic(), []
    with (folder / "log").open("w") as log:
        child = subprocess.Popen(
            command, stdout=log, stderr=log, env=environment, start_new_session=True
        )
    try:
        if child.wait(max(0, min(options.timeout, deadline - start))) != 0:
            lines = (folder / "log").read_text(errors="replace").strip().splitlines()
            causes = [line for line in lines if re.match(r"[\w.]*(Error|Failure)\b", line)]
            problems = [f"exit status {child.returncode}", *(causes or lines)[-3:]]
    except subprocess.TimeoutExpired:
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        problems = [f"out of time in its {'runs' if (folder / 'complete').exists() else 'export'}"]

    results = [json.loads(line) for line in (folder / "results").read_text().splitlines()]
    problems += dict.fromkeys(text for key, text in results if key == "problem")
    row = dict(results) | {"model": name, "exporter": exporter}
    row |= {"all": f"{time.monotonic() - start:.0f} s", "result": "FAILED" if problems else "ok"}
    print(f"{name}, {exporter}: {row['result']} after {row['all']}", file=sys.stderr, flush=True)
    return row, problems


def print_table(outcomes):
    errors = [f"{dtype} {case}" for dtype in LIMITS for case in CASES]
    columns = ["exporter", *errors, "fused", "export", "all", "result"]
    print(f"{'model':14}" + "".join(f"{column:>9}" for column in columns))
    for row, problems in outcomes:
        print(f"{row['model']:14}" + "".join(f"{row.get(column, '-'):>9}" for column in columns))
        for problem in problems:
            print(f"    {problem[:400]}")


def main():
    options = parse_options()
    if options.job:
        name, exporter, folder = options.job
        work(name, exporter, Path(folder), options)
        return 0
    exporters = ["new", "old"] if options.exporter == "both" else [options.exporter]
    names = list(dict.fromkeys(options.models)) or MODELS.split()
    deadline = time.monotonic() + options.total_timeout
    at_once = options.jobs or len(os.sched_getaffinity(0)) * 3 // 2
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(at_once) as pool:
        root = options.folder or Path(scratch)
        jobs = [
            pool.submit(supervise, name, exporter, root, options, deadline)
            for exporter in exporters
            for name in names
        ]
        outcomes = [job.result() for job in jobs]
    print_table(sorted(outcomes, key=lambda outcome: outcome[0]["model"]))
    return 1 if any(problems for _, problems in outcomes) else 0


if __name__ == "__main__":
    sys.exit(main())
