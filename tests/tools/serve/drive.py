"""Runs cuactor-serve as a user does. Usage: drive.py PROGRAM BACKEND [TEST]..."""

import http.client
import json
import os
import re
import resource
import shutil
import signal
import socket
import ssl
import struct
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from pathlib import Path

PROGRAM, BACKEND = os.path.abspath(sys.argv[1]), sys.argv[2]
USUAL = ["--backend", BACKEND, "--http-port", "0", "--grpc-port", "0"]
REQUEST = json.dumps({"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 1], "data": [1]}]})


def field(number, value):
    """One field of a protobuf message. Numbers and lengths here are under 2^14."""
    if isinstance(value, int):
        return bytes([number << 3, value])
    value = value.encode() if isinstance(value, str) else value
    size = len(value)
    length = bytes([size] if size < 128 else [size & 127 | 128, size >> 7])
    return bytes([number << 3 | 2]) + length + value


def scaling_model(factor):
    """The ONNX file of y = factor * x, for x: f32 [batch, length]."""
    shape = b"".join(field(1, field(2, axis)) for axis in ("batch", "length"))
    x, y = (field(1, name) + field(2, field(1, field(1, 1) + field(2, shape))) for name in "xy")
    node = field(1, "x") + field(1, "factor") + field(2, "y") + field(4, "Mul")
    constant = field(2, 1) + field(8, "factor") + field(9, struct.pack("<f", factor))
    graph = field(1, node) + field(5, constant) + field(11, x) + field(12, y)
    return field(1, 8) + field(7, graph) + field(8, field(2, 17))


def write(path, content):
    """A number stands for the model with that factor. The file is replaced, not written over."""
    if isinstance(content, int):
        content = scaling_model(content)
    draft = Path(".draft")
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    draft.rename(path)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.01)
    return result


def has_ended(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except OSError:
        return True


class Server:
    """A running cuactor-serve, in a process group of its own."""

    def __init__(self, *words, **how):
        self.log = Path(f"log{time.monotonic_ns()}").absolute()
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [PROGRAM, *words, *USUAL],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
                **how,
            )
        self.lines = []
        self.tls = None

    def read_until(self, start):
        watchdog = threading.Timer(120, self.process.kill)
        watchdog.start()
        try:
            for line in self.process.stdout:
                self.lines.append(line.rstrip("\n"))
                if address := re.fullmatch(r"listening on https?://127.0.0.1:(\d+)\n", line):
                    self.port = int(address[1])
                if line.startswith(start):
                    return self.lines[-1]
        finally:
            watchdog.cancel()
        raise AssertionError(f"no line starts with {start}: {self.lines} {self.log.read_text()}")

    def call(self, path, body=None):
        if self.tls:
            connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls)
        else:
            connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request("GET" if body is None else "POST", path, body)
            answer = connection.getresponse()
            return answer.status, answer.read().decode()
        finally:
            connection.close()

    def factor(self, model):
        """Or else the status of the failure."""
        status, text = self.call(f"/v2/models/{model}/infer", REQUEST)
        return json.loads(text)["outputs"][0]["data"][0] if status == 200 else status

    def is_ready(self):
        return self.call("/v2/health/ready")[0] == 200

    def workers(self):
        found = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            try:
                state, parent = stat.read_text().rpartition(") ")[2].split()[:2]
            except OSError:
                continue
            if int(parent) == self.process.pid and state != "Z":
                found.append(int(stat.parent.name))
        return found


class Case(unittest.TestCase):
    """Each test runs in an empty folder."""

    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="cuactor serve ")
        os.chdir(scratch.name)
        self.addCleanup(scratch.cleanup)

    def start(self, *words, until="ready", **how):
        server = Server(*words, **how)
        self.addCleanup(self.stop, server)
        server.read_until(until)
        return server

    def stop(self, server):
        with server.process as process:
            process.terminate()
            try:
                self.assertEqual(process.wait(120), 0, server.log.read_text())
            finally:
                process.kill()

    def refused(self, *words, says, status=1, usual=USUAL):
        result = subprocess.run(
            [PROGRAM, *words, *usual], capture_output=True, text=True, timeout=120
        )
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        self.assertIn(says, result.stderr)
        return result.stdout


class Serving(Case):
    def test_it_needs_no_configuration(self):
        write("twice.onnx", 2)
        server = self.start("twice.onnx")
        self.assertRegex(
            "\n".join(server.lines),
            r"^backend: .*\n"
            r"listening on http://127.0.0.1:\d+\n"
            r"listening on grpc://127.0.0.1:\d+\n"
            r"model twice, version 1: \(x: f32 \[batch, length\]\) -> \(y: .*\); batches .*\n"
            r"ready with 1 of 1 model$",
        )
        self.assertTrue(server.is_ready())
        self.assertEqual(server.factor("twice"), 2)
        self.assertIn("twice", server.call("/metrics")[1])
        self.assertEqual(len(server.workers()), 1)
        self.assertEqual(server.call("/v2/repository/models/twice/unload", "{}")[0], 403)

    def test_settings_choose_versions_and_workers(self):
        for model in "abc":
            for version in (2, 9, 10):
                write(f"models/{model}/{version}/model.onnx", version)
        write("models/b/cuactor.toml", "versions = [2, 9]\nown_worker = true\n")
        write("models/c/config.pbtxt", "max_batch_size: 0\ninstance_group [ { count: 2 } ]\n")
        server = self.start("models/")
        asked = ["a", "a/versions/9", "b", "b/versions/2", "c"]
        self.assertEqual([server.factor(model) for model in asked], [10, 404, 9, 2, 10])
        self.assertEqual(len(server.workers()), 3)
        self.assertRegex("\n".join(server.lines), "model c, .*does not batch")
        self.assertIn("config.pbtxt:2: instance_group has no effect", server.log.read_text())

    def test_own_workers_leave_no_worker_unused(self):
        write("a.onnx", 2)
        write("b.onnx", 3)
        server = self.start("a.onnx", "b.onnx", "--own-workers")
        wait_until(lambda: len(server.workers()) == 2)
        self.assertEqual([server.factor(model) for model in "ab"], [2, 3])

    def test_a_model_that_fails_leaves_the_others(self):
        write("models/good/1/model.onnx", 2)
        write("models/damaged/1/model.onnx", "no model")
        write("models/mistaken/1/model.onnx", 2)
        write("models/mistaken/cuactor.toml", "dtyp = 'f16'")
        server = self.start("models")
        self.assertEqual(server.lines[-1], "ready with 1 of 3 models")
        self.assertEqual(server.factor("good"), 2)
        self.assertFalse(server.is_ready())
        self.assertIn("no setting dtyp", server.call("/v2/models/mistaken/infer", REQUEST)[1])
        self.assertIn("cannot load damaged", server.log.read_text())
        self.refused("models/damaged", "models/mistaken", says="no model could be loaded")

    def test_callers_load_only_what_the_folders_hold(self):
        write("secret/1/model.onnx", 7)
        os.mkdir("models")
        server = self.start("models", "--allow-model-control")
        write("models/new/1/model.onnx", 3)
        self.assertEqual(server.call("/v2/repository/models/new/load", "{}")[0], 200)
        self.assertEqual(server.factor("new"), 3)
        self.assertEqual(server.call("/v2/repository/models/..%2Fsecret/load", "{}")[0], 404)

    def test_it_outlasts_its_workers(self):
        write("m.onnx", 2)
        server = self.start("m.onnx")
        for _ in range(5):
            (worker,) = server.workers()
            os.kill(worker, signal.SIGKILL)
            wait_until(lambda: server.factor("m") == 2)

    def test_it_makes_room_for_its_connections(self):
        write("m.onnx", 2)

        def limit():
            resource.setrlimit(resource.RLIMIT_NOFILE, (128, 512))

        server = self.start("m.onnx", preexec_fn=limit)
        self.assertEqual(resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE), (512, 512))
        self.assertIn("only 128 connections", server.log.read_text())

    def test_limits_hold(self):
        write("m.onnx", 2)
        server = self.start("m.onnx", "--max-request-size", "1KiB")
        self.assertEqual(server.call("/v2/models/m/infer", REQUEST.ljust(1024))[0], 200)
        self.assertEqual(server.call("/v2/models/m/infer", REQUEST.ljust(1025))[0], 413)

    @unittest.skipUnless(shutil.which("openssl"), "there is no openssl")
    def test_tls_admits_only_clients_with_a_certificate(self):
        write("m.onnx", 2)
        make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
        make += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -out c.pem -keyout k.pem"
        subprocess.run(make.split(), check=True, capture_output=True)
        files = ["--tls-cert", "c.pem", "--tls-key", "k.pem", "--tls-client-ca", "c.pem"]
        server = self.start("m.onnx", *files)
        self.assertRegex("\n".join(server.lines), "on https://.*\nlistening on grpcs://")
        server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        server.tls.load_verify_locations("c.pem")
        self.assertRaises(OSError, server.factor, "m")
        server.tls.load_cert_chain("c.pem", "k.pem")
        self.assertEqual(server.factor("m"), 2)


class Refusals(Case):
    """None of these gets as far as the device, so none prints the line about the backend."""

    def setUp(self):
        super().setUp()
        write("m.onnx", 2)

    def refused(self, *words, **checks):
        self.assertEqual(super().refused(*words, **checks), "")

    def test_wrong_usage(self):
        self.refused(says="PATH", status=2)
        for words in (
            "--dtype f8",
            "--tls-cert c.pem",
            "--tls-client-ca c.pem",
            "--drain-timeout -1",
            "--drain-timeout nan",
            "--max-request-size -1",
            "--max-request-size much",
            "--max-request-size 1500MiB",
            "--max-buffered-size 32MiB",
            "--max-connections 0",
        ):
            self.refused("m.onnx", *words.split(), says=words.split()[0], status=2)
        for port in ("65536", "-1", "http", "99999999999"):
            words = ["m.onnx", "--http-port", port, "--grpc-port", "0"]
            self.refused(*words, says="from 0 to 65535", status=2, usual=[])
        self.assertRegex(subprocess.check_output([PROGRAM, "--version"]), rb"^cuactor-serve \d")

    def test_a_bad_path(self):
        os.mkdir("empty")
        write("other/m.onnx", 3)
        self.refused("absent.onnx", says="'absent.onnx' cannot be read: No such file")
        self.refused("m.onnx", "empty", says="empty/NAME/1/model.onnx")
        self.refused("m.onnx", "other/m.onnx", says="two models have the name 'm'")

    def test_a_taken_port(self):
        with socket.create_server(("127.0.0.1", 0)) as holder:
            port = str(holder.getsockname()[1])
            for taken, free in (("--http-port", "--grpc-port"), ("--grpc-port", "--http-port")):
                self.refused("m.onnx", taken, port, free, "0", says=f"port {port}", usual=[])

    def test_other_machines_need_tls_or_the_flag(self):
        self.refused("m.onnx", "--host", "0.0.0.0", says="--allow-insecure")
        # With the flag, it gets as far as the next mistake.
        words = ["--host", "0.0.0.0", "--allow-insecure", "--max-request-size", "0"]
        self.refused("m.onnx", *words, says="the limit of a request")

    def test_a_bad_tls_file(self):
        write("c.pem", "no certificate")
        self.refused("m.onnx", "--tls-cert", "c.pem", "--tls-key", "c.pem", says="c.pem")


class Signals(Case):
    def test_a_stop_answers_what_has_begun_and_leaves_no_worker(self):
        write("m.onnx", 2)
        for number in (signal.SIGTERM, signal.SIGINT):
            server = self.start("m.onnx")
            workers = server.workers()
            head = "POST /v2/models/m/infer HTTP/1.1\r\nHost: test\r\nExpect: 100-continue\r\n"
            with socket.create_connection(("127.0.0.1", server.port), 60) as caller:
                caller.sendall(f"{head}Content-Length: {len(REQUEST)}\r\n\r\n".encode())
                self.assertIn(b" 100 ", caller.recv(4096))
                # As systemd does it.
                for process in (server.process.pid, *workers):
                    os.kill(process, number)
                server.read_until("stopping")
                caller.sendall(REQUEST.encode())
                self.assertIn(b" 200 ", caller.recv(4096))
            self.assertEqual(server.process.wait(120), 0)
            self.assertTrue(all(map(has_ended, workers)))

    def test_while_it_loads_it_is_live_and_not_ready_and_can_stop(self):
        worker = Path(PROGRAM).with_name("cuactor-worker")
        if not worker.exists():
            self.skipTest("the worker is not beside the program")
        # The shared worker starts at once, and the model's own waits for a file.
        gate = "mkdir first 2>/dev/null || until [ -e go ]; do sleep 0.05; done"
        write("worker", f"#!/bin/sh\n{gate}\nexec '{worker}' \"$@\"\n")
        os.chmod("worker", 0o755)
        write("m.onnx", 2)
        variables = os.environ | {"CUACTOR_WORKER": os.path.abspath("worker")}
        server = self.start("m.onnx", "--own-workers", until="listening on grpc", env=variables)
        self.assertEqual(server.call("/v2/health/live")[0], 200)
        self.assertFalse(server.is_ready())
        self.assertEqual(server.factor("m"), 503)
        wait_until(lambda: len(server.workers()) == 2)
        workers = server.workers()
        server.process.terminate()
        self.assertEqual(server.read_until(("stopping", "ready")), "stopping")
        write("go", "")
        self.assertEqual(server.process.wait(120), 0)
        wait_until(lambda: all(map(has_ended, workers)))

    def test_a_hangup_loads_what_has_changed(self):
        write("models/a/1/model.onnx", 1)
        write("models/same/1/model.onnx", 5)
        server = self.start("models")

        def reload():
            server.lines.clear()
            server.process.send_signal(signal.SIGHUP)
            server.read_until("reloaded")
            return sorted(line.partition(":")[0] for line in server.lines)

        write("models/a/2/model.onnx", 2)
        write("models/b/1/model.onnx", 3)
        self.assertEqual(reload(), ["model a, version 2", "model b, version 1", "reloaded"])
        self.assertEqual([server.factor(name) for name in ("a", "a/versions/1", "b")], [2, 404, 3])
        write("models/a/3/model.onnx", "no model")
        write("models/b/1/model.onnx", 4)
        write("models/c/1/model.onnx", "no model")
        self.assertEqual(reload(), ["model b, version 1", "reloaded, but 2 failed"])
        self.assertEqual([server.factor(name) for name in "ab"], [2, 4])
        self.assertTrue(server.is_ready())

    def test_a_closed_output_does_no_harm(self):
        write("m.onnx", 2)
        server = self.start("m.onnx")
        server.process.stdout.close()
        write("m.onnx", 3)
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: server.factor("m") == 3)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
