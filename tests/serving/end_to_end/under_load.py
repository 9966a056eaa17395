"""Kills workers, swaps, unloads and overloads models, while callers check every answer.

Usage: under_load.py PROGRAM BACKEND [--long] [unittest's arguments]

With --long it makes 10 kills, 100 swaps and 100 loads.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import unittest
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from server import Server, wait_until

PROGRAM, BACKEND = sys.argv[1:3]
IS_LONG = "--long" in sys.argv
KILLS, SWAPS, LOADS = (10, 100, 100) if IS_LONG else (4, 8, 10)
MIB = 1 << 20

# 64 MiB of weights on a GPU, so that a leak shows in the card's memory.
WIDTH = 64
TABLE = np.random.default_rng(0).standard_normal((MIB // 4 if BACKEND == "cuda" else 4096, WIDTH))
TABLE = TABLE.astype(np.float32)
MATRIX = np.random.default_rng(1).standard_normal((WIDTH, WIDTH)).astype(np.float32)


def save_graph(folder, nodes, source, result, weights):
    initializers = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, folder.parent.name, [source], [result], initializers)
    folder.mkdir(parents=True)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, folder / "model.onnx")


def save_model(folder, version):
    """Its answer is version * TABLE[ids] @ MATRIX, so it shows which version gave it."""
    save_graph(
        folder / str(version),
        [
            helper.make_node("Gather", ["table", "ids"], ["rows"]),
            helper.make_node("MatMul", ["rows", "matrix"], ["y"]),
        ],
        helper.make_tensor_value_info("ids", TensorProto.INT64, ["batch", 8]),
        helper.make_tensor_value_info("y", TensorProto.FLOAT, ["batch", 8, WIDTH]),
        {"table": TABLE, "matrix": version * MATRIX},
    )


def save_slow_model(folder):
    """A small request and answer, with much work between them."""
    random = np.random.default_rng(2)
    offsets = random.standard_normal((8192 if BACKEND == "cuda" else 64, 1024), np.float32)
    save_graph(
        folder / "1",
        [
            helper.make_node("Add", ["x", "offsets"], ["h0"]),
            *(helper.make_node("MatMul", [f"h{n}", "matrix"], [f"h{n + 1}"]) for n in range(4)),
            helper.make_node("ReduceMean", ["h4"], ["y"], axes=[1]),
        ],
        helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", 1, 1024]),
        helper.make_tensor_value_info("y", TensorProto.FLOAT, ["batch", 1, 1024]),
        {"offsets": offsets, "matrix": random.standard_normal((1024, 1024), np.float32) / 32},
    )


class Callers:
    """Threads that call one model without a pause, and count what they get."""

    def __init__(self, server, model, threads):
        self.outcomes, self.versions = Counter(), set()
        self.lock, self.done = threading.Lock(), threading.Event()
        self.threads = [
            threading.Thread(target=self._call, args=(server, model, seed))
            for seed in range(threads)
        ]
        for thread in self.threads:
            thread.start()

    def _call(self, server, model, seed):
        random = np.random.default_rng(seed)
        with server.connect() as connection:
            while not self.done.is_set():
                ids = random.integers(len(TABLE), size=(random.integers(1, 4), 8))
                try:
                    outcome = self._judge(ids, *connection.infer(model, "ids", ids))
                except Exception as error:
                    outcome = repr(error)
                with self.lock:
                    self.outcomes[outcome] += 1

    def _judge(self, ids, status, answer, y):
        if status != 200:
            return f"{status} {answer['error']}"
        version = int(answer["model_version"])
        self.versions.add(version)
        return "right" if np.allclose(y / version, TABLE[ids] @ MATRIX, atol=1e-3) else "wrong"

    def wait_for_answers(self, count=20):
        goal = self.outcomes["right"] + count
        wait_until(lambda: self.outcomes["right"] >= goal)

    def stop(self):
        self.done.set()
        for thread in self.threads:
            thread.join()


def usage(server):
    """What the server and its workers hold."""
    found = Counter()
    for process in server.process.pid, *server.workers():
        status = Path(f"/proc/{process}/status").read_text()
        found["host MiB"] += int(re.search(r"RssAnon:\s*(\d+)", status)[1]) // 1024
        found["descriptors"] += len(os.listdir(f"/proc/{process}/fd"))
        found["processes"] += 1
    if BACKEND == "cuda":
        query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
        found["GPU MiB"] = sum(map(int, subprocess.check_output(query).split()))
    return found


class UnderLoad(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        save_model(self.folder / "neighbour", 1)
        self.server = Server(PROGRAM, self.folder, "--backend", BACKEND, "--allow-model-control")
        self.addCleanup(self.server.stop)
        self.connection = self.enterContext(self.server.connect())

    @contextmanager
    def calling(self, model, may_fail=False):
        callers = Callers(self.server, model, 4)
        try:
            callers.wait_for_answers()
            yield callers
        finally:
            callers.stop()
            print(self.id(), model, dict(callers.outcomes), flush=True)
        faults = {outcome for outcome in callers.outcomes if may_fail and outcome.startswith("500")}
        self.assertEqual(set(callers.outcomes) - faults, {"right"})

    def add_model(self, name, settings=""):
        save_model(self.folder / name, 1)
        (self.folder / name / "cuactor.toml").write_text(f"format = 1\n{settings}")

    def test_killing_one_models_worker_spares_its_neighbour(self):
        others = self.server.workers()
        self.add_model("victim", "own_worker = true")
        self.connection.control("victim", "load")
        with self.calling("neighbour"), self.calling("victim", may_fail=True) as victims:
            for _ in range(KILLS):
                (worker,) = self.server.workers() - others
                os.kill(worker, signal.SIGKILL)
                others.add(worker)
                wait_until(lambda: self.server.workers() - others)
                wait_until(lambda: self.connection.is_ready("victim"))
                victims.wait_for_answers()

    def test_swaps_lose_no_request(self):
        self.add_model("swapped")
        self.connection.control("swapped", "load")
        with self.calling("swapped") as callers:
            for version in range(2, SWAPS + 2):
                save_model(self.folder / "swapped", version)
                self.connection.control("swapped", "load")
                shutil.rmtree(self.folder / "swapped" / str(version - 1))
                wait_until(lambda wanted=version: wanted in callers.versions)

    def test_a_version_that_fails_to_load_leaves_the_old_one_serving(self):
        (self.folder / "neighbour/2").mkdir()
        (self.folder / "neighbour/2/model.onnx").write_text("not a model")
        shutil.copytree(self.folder / "neighbour/2", self.folder / "new/1")
        with self.calling("neighbour") as callers:
            for model in "neighbour", "new":
                with self.assertRaisesRegex(RuntimeError, "load: 400 .*model.onnx"):
                    self.connection.control(model, "load")
            self.assertEqual(self.connection.call("GET", "/v2/health/ready")[0].status, 200)
            callers.wait_for_answers()
        self.assertEqual(callers.versions, {1})

    def test_memory_is_flat_over_loads_and_unloads(self):
        self.add_model("passing")
        readings = []
        with self.calling("neighbour"):
            for rounds in max(LOADS // 10, 3), LOADS:
                for _ in range(rounds):
                    self.connection.control("passing", "load")
                    status = self.connection.infer("passing", "ids", np.zeros((1, 8), np.int64))[0]
                    self.assertEqual(status, 200)
                    self.connection.control("passing", "unload")
                readings.append(usage(self.server))
        self.check_flat(*readings)

    def test_overload_gets_prompt_refusals_and_takes_no_more_memory(self):
        save_slow_model(self.folder / "slow")
        (self.folder / "slow/cuactor.toml").write_text(
            "most_waiting = 16\n[batching]\nmax_batch = 4"
        )
        self.connection.control("slow", "load")
        command = [Path(PROGRAM).with_name("fleet-load"), "--model", "slow", "--callers", "64"]
        command += [self.server.addresses["grpc"], "--seconds"]
        readings = []
        for seconds in 2, 10 if IS_LONG else 2:
            report = subprocess.run([*command, str(seconds)], capture_output=True, text=True).stdout
            readings.append(usage(self.server))
        print(self.id(), report, flush=True)
        lines = re.findall(r"(?m)^(\w+) (\d+)(?:.*p50 ([\d.]+))?", report)
        counts = {outcome: int(count) for outcome, count, _ in lines}
        medians = {outcome: float(median or 0) for outcome, _, median in lines}
        self.assertEqual((set(counts), counts["wrong"]), ({"answered", "wrong", "overloaded"}, 0))
        self.assertGreater(counts["overloaded"], (10 if IS_LONG else 1) * counts["answered"])
        self.assertLess(medians["overloaded"], medians["answered"] / 2)
        self.check_flat(*readings)

    def check_flat(self, before, after):
        print(self.id(), dict(before), dict(after), flush=True)
        slack = {"host MiB": 32, "GPU MiB": 32, "descriptors": 4, "processes": 0}
        for what, most in slack.items():
            self.assertLessEqual(after[what], before[what] + most, what)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *(each for each in sys.argv[3:] if each != "--long")])
