"""Runs cuactor-serve for a test, and talks HTTP to it with the standard library."""

import contextlib
import http.client
import json
import queue
import re
import subprocess
import threading
import time
from pathlib import Path

import numpy as np

DATATYPES = {"FP32": np.float32, "INT64": np.int64}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {seconds} s")
        time.sleep(0.02)
    return value


class Server:
    """A server on free ports. It has loaded its models when the constructor returns."""

    def __init__(self, program, *arguments):
        command = [program, *map(str, arguments), "--http-port", "0", "--grpc-port", "0"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.lines = queue.Queue()
        self.reader = threading.Thread(target=self._read_output, daemon=True)
        self.reader.start()
        self.addresses = {}
        try:
            while not (line := self.lines.get(timeout=300)).startswith("ready"):
                if not line:
                    raise RuntimeError(f"the server ended with status {self.process.wait()}")
                if found := re.match(r"listening on (\w+)://(\S+)", line):
                    self.addresses[found[1]] = found[2]
        except BaseException:
            self.process.kill()
            raise

    def _read_output(self):
        with self.process.stdout as output:
            for line in output:
                self.lines.put(line)
        self.lines.put("")

    def stop(self):
        self.process.terminate()
        try:
            status = self.process.wait(120)
        finally:
            self.process.kill()
        if status != 0:
            raise RuntimeError(f"the server ended with status {status}")

    def workers(self):
        found = set()
        for status in Path("/proc").glob("[0-9]*/status"):
            with contextlib.suppress(OSError):  # The process has ended.
                if f"\nPPid:\t{self.process.pid}\n" in status.read_text():
                    found.add(int(status.parent.name))
        return found

    def connect(self):
        return Connection(self.addresses["http"])


class Connection:
    def __init__(self, address):
        self.http = http.client.HTTPConnection(address, timeout=120)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()

    def call(self, method, path, body=None, headers=None):
        self.http.request(method, path, body, headers or {})
        response = self.http.getresponse()
        return response, response.read()

    def is_ready(self, model):
        return self.call("GET", f"/v2/models/{model}/ready")[0].status == 200

    def control(self, model, action):
        response, body = self.call("POST", f"/v2/repository/models/{model}/{action}")
        if response.status != 200:
            raise RuntimeError(f"{action}: {response.status} {body}")

    def infer(self, model, name, array):
        """The status, the answer's JSON, and its one output if there is one."""
        datatype = next(key for key, dtype in DATATYPES.items() if dtype == array.dtype)
        tensor = {"name": name, "datatype": datatype, "shape": array.shape}
        tensor["parameters"] = {"binary_data_size": array.nbytes}
        head = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}}).encode()
        length = "Inference-Header-Content-Length"
        response, body = self.call(
            "POST", f"/v2/models/{model}/infer", head + array.tobytes(), {length: str(len(head))}
        )
        if response.status != 200:
            return response.status, json.loads(body), None
        split = int(response.getheader(length))
        answer = json.loads(body[:split])
        (output,) = answer["outputs"]
        values = np.frombuffer(body[split:], DATATYPES[output["datatype"]])
        return 200, answer, values.reshape(output["shape"])
