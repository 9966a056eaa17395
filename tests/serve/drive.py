"""Drives examples/serve over HTTP: python3 drive.py PROGRAM DATA_FOLDER mock|cuda

The model is CUACTOR_MODEL, or else a tiny one from the data folder.
"""

import gzip
import http.client
import json
import os
import re
import signal
import socket
import struct
import subprocess
import sys
import time
import unittest
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROGRAM, DATA, BACKEND = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
MODEL = os.environ.get("CUACTOR_MODEL") or DATA / "tiny-bottleneck"
COMMAND = [PROGRAM, "--model", MODEL, "--backend", BACKEND]
PATIENCE = 60
MAX_REQUESTS, MAX_BYTES, MAX_PIXELS = 8, 100_000, 10_000


def png(width, height, colour=None):
    """Without a colour it has no pixels, and so cannot be decoded."""

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    rows = (b"\0" + bytes(colour) * width) * height if colour else b""
    parts = chunk(b"IHDR", header), chunk(b"IDAT", zlib.compress(rows)), chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(parts)


IMAGES = [png(40, 30, [250 * (n >> bit & 1) for bit in range(3)]) for n in range(MAX_REQUESTS)]


def wait_until(condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > end:
            raise TimeoutError
        time.sleep(0.005)


class Server:
    def __init__(self, max_bytes=MAX_BYTES, max_pixels=MAX_PIXELS):
        limits = f"--max-requests={MAX_REQUESTS} --max-bytes={max_bytes} --max-pixels={max_pixels}"
        self.process = subprocess.Popen(
            [*COMMAND, "--port=0", "--max-batch=4", *limits.split()],
            stdout=subprocess.PIPE,
            text=True,
        )
        self.pool = ThreadPoolExecutor(64)
        for line in self.process.stdout:
            if found := re.fullmatch(r"listening on http://127\.0\.0\.1:(\d+)\n", line):
                self.port = int(found[1])
                return
        raise RuntimeError(f"serve ended with status {self.process.wait()}")

    def close(self):
        self.process.kill()
        self.process.communicate()
        self.pool.shutdown()

    def request(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        is_json = response.getheader("Content-Type") == "application/json"
        return response.status, json.loads(text) if is_json else text

    def classify(self, body, headers=None):
        return self.request("POST", "/classify", body, headers)

    def health(self):
        return self.request("GET", "/healthz")[1]

    def metric(self, name):
        return float(re.search(rf"^{name} (\S+)$", self.request("GET", "/metrics")[1], re.M)[1])

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)

    def peak_bytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])

    def is_listening(self):
        try:
            return self.request("GET", "/healthz")[0] > 0
        except ConnectionError:
            return False

    def hold(self, images):
        """Stops the worker, and gives it and the futures of requests that are then stuck."""
        worker = self.health()["worker_process"]
        assert worker > 0
        os.kill(worker, signal.SIGSTOP)
        wait_until(lambda: ") T " in Path(f"/proc/{worker}/stat").read_text())
        answers = [self.pool.submit(self.classify, image) for image in images]
        wait_until(lambda: self.metric("serve_images_pending") == len(images))
        return worker, answers


class Serving(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.server = Server()
        cls.addClassCleanup(cls.server.close)
        cls.alone = [cls.server.classify(image)[1]["labels"] for image in IMAGES]

    def assert_right(self, answer, number):
        """The answer is nearer to what that image got alone than to what any other did."""
        status, body = answer
        self.assertEqual(status, 200, body)
        shares = {entry["label"]: entry["probability"] for entry in body["labels"]}
        errors = [
            sum(abs(shares.get(entry["label"], 0) - entry["probability"]) for entry in labels[:3])
            for labels in self.alone
        ]
        self.assertLess(errors.pop(number), min(0.02, *errors))

    def assert_refused(self, answer, status, reason):
        self.assertEqual(answer[0], status, answer)
        self.assertIn(reason, answer[1]["error"])

    def test_a_photo_gets_its_likeliest_labels(self):
        status, body = self.server.classify((DATA / "photos/grey.jpg").read_bytes())
        self.assertEqual(status, 200)
        shares = [entry["probability"] for entry in body["labels"]]
        self.assertEqual(len(shares), 5)
        self.assertEqual(shares, sorted(shares, reverse=True))
        self.assertTrue(0 < sum(shares) < 1.001)

    def test_a_chunked_or_compressed_body_is_read(self):
        self.assert_right(self.server.classify(iter([IMAGES[1][:9], IMAGES[1][9:]])), 1)
        zipped = gzip.compress(IMAGES[2])
        self.assert_right(self.server.classify(zipped, {"Content-Encoding": "gzip"}), 2)

    def test_a_bad_image_gets_400(self):
        self.assert_refused(self.server.classify(b""), 400, "is empty")
        self.assert_refused(self.server.classify(b"Buy milk."), 400, "not a PNG or JPEG")
        self.assert_refused(self.server.classify(IMAGES[0][:50]), 400, "is cut off")
        self.assert_refused(self.server.classify(png(100, 100)), 400, "damaged")
        form = {"Content-Type": "multipart/form-data; boundary=x"}
        self.assert_refused(self.server.classify(b"", form), 400, "not a form")
        self.assert_right(self.server.classify(IMAGES[3]), 3)

    def test_a_body_past_the_limit_gets_413(self):
        self.assert_right(self.server.classify(IMAGES[0].ljust(MAX_BYTES, b"\0")), 0)
        over = IMAGES[0].ljust(MAX_BYTES + 1, b"\0")
        for body, headers in (
            (over, {}),
            (over * 100, {}),
            (iter([over[:1000], over[1000:]]), {}),
            (gzip.compress(over), {"Content-Encoding": "gzip"}),
        ):
            self.assert_refused(self.server.classify(body, headers), 413, f"over {MAX_BYTES} bytes")

    def test_too_many_pixels_get_413_before_any_is_decoded(self):
        self.assertEqual(self.server.classify(png(100, 100, [1, 2, 3]))[0], 200)
        jpeg = (DATA / "photos/progressive.jpg").read_bytes().replace(b"\0\x0e\0\x15", b"\xff" * 4)
        for image in (png(100, 101), png(2**30, 2**30), jpeg):
            self.assert_refused(self.server.classify(image), 413, f"the limit is {MAX_PIXELS}")

    def test_other_requests_get_404(self):
        for method, path in (("GET", "/"), ("GET", "/classify"), ("POST", "/healthz")):
            self.assert_refused(self.server.request(method, path), 404, "POST /classify")

    def test_a_refusal_reaches_a_client_that_is_still_sending(self):
        form = {"Content-Type": "multipart/form-data; boundary=x"}
        for body in (bytes(1 << 20), bytes(20 << 20)):
            self.assert_refused(self.server.classify(body, form), 400, "not a form")
            self.assert_refused(self.server.request("POST", "/clasify", body), 404, "/classify")

    def test_silent_and_slow_connections_delay_nobody(self):
        for number in range(400):
            connection = self.server.connect()
            self.addCleanup(connection.close)
            if number % 4 == 0:
                connection.sendall(b"POST /classify HTTP/1.1\r\nContent-Length: 9999\r\n\r\nx")
        began = time.monotonic()
        self.assertEqual(self.server.health()["state"], "ready")
        self.assert_right(self.server.classify(IMAGES[1]), 1)
        self.assertLess(time.monotonic() - began, 15)

    def test_a_client_that_leaves_takes_its_image_out_of_the_queue(self):
        images = self.server.metric("serve_images_total")
        worker, first = self.server.hold(IMAGES[:1])
        self.addCleanup(os.kill, worker, signal.SIGCONT)
        wait_until(lambda: self.server.metric("serve_images_total") == images + 1)
        with self.server.connect() as leaving:
            head = f"POST /classify HTTP/1.1\r\nContent-Length: {len(IMAGES[1])}\r\n\r\n"
            leaving.sendall(head.encode() + IMAGES[1])
            wait_until(lambda: self.server.metric("serve_images_pending") == 2)
        wait_until(lambda: self.server.metric("serve_images_pending") == 1)
        os.kill(worker, signal.SIGCONT)
        self.assert_right(first[0].result(), 0)
        self.assertEqual(self.server.metric("serve_images_total"), images + 1)

    def test_large_images_take_turns_to_be_decoded(self):
        if re.search(rb"__[at]san_init", Path(PROGRAM).read_bytes()):
            self.skipTest("a sanitizer keeps memory that is freed")
        side = 3000
        server = Server(max_bytes=1 << 20, max_pixels=side * side)
        self.addCleanup(server.close)
        image = png(side, side, [9, 9, 9])
        before = server.peak_bytes()
        self.assertEqual(server.classify(image)[0], 200)
        one = server.peak_bytes() - before
        answers = server.pool.map(server.classify, [image] * MAX_REQUESTS)
        self.assertEqual([status for status, _ in answers], [200] * MAX_REQUESTS)
        self.assertLess(server.peak_bytes() - before, 3 * one)

    def test_health_and_metrics_answer(self):
        status, health = self.server.request("GET", "/healthz")
        self.assertEqual((status, health["state"]), (200, "ready"))
        self.assertEqual(health["unready_batchers"], [])
        self.assertRegex(
            self.server.request("GET", "/metrics")[1], r'(?m)^cuactor_.*client="classify"'
        )
        self.assertGreaterEqual(self.server.metric("serve_images_total"), len(IMAGES))

    def test_overload_gets_503_and_the_rest_run_in_batches(self):
        batches = self.server.metric("serve_batches_total")
        worker, answers = self.server.hold(IMAGES)
        for refused in self.server.pool.map(self.server.classify, IMAGES * 5):
            self.assert_refused(refused, 503, "overloaded")
        self.assertEqual(self.server.metric("serve_overloaded_total"), 5 * len(IMAGES))
        os.kill(worker, signal.SIGCONT)
        for number, answer in enumerate(answers):
            self.assert_right(answer.result(), number)
        self.assertLessEqual(self.server.metric("serve_batches_total") - batches, 3)

    def test_a_killed_worker_costs_only_the_batches_in_flight(self):
        generation = self.server.health()["generation"]
        images = self.server.metric("serve_images_total")
        worker, first = self.server.hold(IMAGES[:1])
        wait_until(lambda: self.server.metric("serve_images_total") == images + 1)
        waiting = [self.server.pool.submit(self.server.classify, image) for image in IMAGES[:3]]
        wait_until(lambda: self.server.metric("serve_images_pending") == 4)
        os.kill(worker, signal.SIGKILL)
        self.assert_refused(first[0].result(), 503, "the device failed")
        for number, answer in enumerate(waiting):
            self.assert_right(answer.result(), number)
        health = self.server.health()
        self.assertEqual((health["state"], health["generation"]), ("ready", generation + 1))

    def test_sigterm_lets_accepted_requests_finish(self):
        server = Server()
        self.addCleanup(server.close)
        worker, answers = server.hold(IMAGES[:5])
        server.process.terminate()
        wait_until(lambda: not server.is_listening())
        os.kill(worker, signal.SIGCONT)
        for number, answer in enumerate(answers):
            self.assert_right(answer.result(), number)
        self.assertEqual(server.process.wait(PATIENCE), 0)
        self.assertEqual(server.process.stdout.read(), "stopped\n")
        self.assertFalse(Path(f"/proc/{worker}").exists())

    def test_a_port_in_use_and_a_bad_option_are_errors(self):
        for option, status, reason in (
            (f"--port={self.server.port}", 1, "cannot listen on 127.0.0.1"),
            ("--max-batch=0", 2, "--max-batch"),
        ):
            ended = subprocess.run(
                [*COMMAND, option], capture_output=True, text=True, timeout=PATIENCE
            )
            self.assertEqual(ended.returncode, status)
            self.assertIn(reason, ended.stderr)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[4:]], verbosity=2)
