"""Kills, freezes and drains three nodes under load. No run may be lost, and no answer be wrong.

It also runs the HAProxy configuration and the openssl commands of the page that it is given.
Usage: drive.py CUACTOR_SERVE FLEET_LOAD PAGE
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.client import IncompleteRead
from pathlib import Path

import onnx
import onnx.parser
from nodes import PATIENCE, Node, ask, enter_hub, free_ports, start, wait_for_traffic, wait_until

SERVE, LOAD, PAGE = sys.argv[1:]
MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
doubling (float[batch, length] x) => (float[batch, length] y) { y = Add(x, x) }
"""
CALLERS = 12
CHECKED_LOAD = [LOAD, "--model", "double", "--factor", "2", "--tolerance", "0", "--shape", "x=2x64"]


def block_of_page(language: str, start_of_text: str) -> str:
    return re.search(rf"```{language}\n({start_of_text}.*?)```", Path(PAGE).read_text(), re.S)[1]


@contextmanager
def under_load(addresses: list[str]) -> Iterator[None]:
    with ExitStack() as cleanup:
        flags = f"--callers {CALLERS} --seconds 600 --silence-ms 4000".split()
        load = start(cleanup, CHECKED_LOAD + addresses + flags)
        yield
        load.terminate()
        assert load.wait(PATIENCE) == 0, "a run was lost, or an answer was wrong"


def check_failures_in_turn(nodes: list[Node]) -> None:
    first, second, third = nodes
    with under_load([node.grpc for node in nodes]):
        wait_for_traffic(nodes)

        first.kill()
        wait_for_traffic([second, third])
        first.start()
        wait_for_traffic(nodes)

        # Each caller soon has a run on the frozen node. So the others get this much traffic only
        # once the client has given that node up.
        second.freeze()
        wait_for_traffic([first, third])
        second.thaw()
        wait_for_traffic(nodes)
        second.kill()
        second.start()
        wait_for_traffic(nodes)

        third.drain()
        wait_for_traffic([first, second])
        third.start()
        wait_for_traffic(nodes)


def infer_once_taken(address: str, body: dict) -> tuple[int, bytes]:
    """Repeats a request that got 503, and so did not run. A cut-off answer counts as 502."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            status, answer = ask(address, "/v2/models/double/infer", body)
        except (ConnectionError, IncompleteRead):
            return 502, b""
        if status != 503 or time.monotonic() > deadline:
            return status, answer
        time.sleep(0.2)


def call_over_http(address: str, is_done: threading.Event) -> int:
    """Sends a request that was on a lost node once more, as the page says. Gives their count."""
    count = 0
    while not is_done.wait(0.02):
        count += 1
        body = {"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 1], "data": [count]}]}
        status, answer = infer_once_taken(address, body)
        if status == 502:
            status, answer = infer_once_taken(address, body)
        assert status == 200, (status, answer)
        assert json.loads(answer)["outputs"][0]["data"] == [2 * count], answer
    return count


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def check_haproxy(nodes: list[Node], folder: Path) -> None:
    haproxy = shutil.which("haproxy")
    assert haproxy, "this test needs haproxy, which ./dev setup installs"
    ports = free_ports(2)
    http, grpc = (f"127.0.0.1:{port}" for port in ports)
    ours = {"127.0.0.1:9000": http, "127.0.0.1:9001": grpc}
    for node in nodes:
        ours |= {f"10.0.{node.number}.2:8000": node.http, f"10.0.{node.number}.2:8001": node.grpc}
    configuration = folder / "haproxy.cfg"
    text = block_of_page("haproxy", "global")
    configuration.write_text(re.sub(r"[\d.]+:\d+", lambda found: ours[found[0]], text))

    with ExitStack() as cleanup:
        start(cleanup, [haproxy, "-db", "-f", configuration])
        wait_until(lambda: all(map(is_listening, ports)), "HAProxy listened")
        is_done = threading.Event()
        calls = cleanup.enter_context(ThreadPoolExecutor()).submit(call_over_http, http, is_done)
        cleanup.callback(is_done.set)
        with under_load([grpc]):
            wait_for_traffic(nodes)
            for node, stop in [(nodes[0], Node.kill), (nodes[1], Node.drain)]:
                stop(node)
                wait_for_traffic([other for other in nodes if other is not node])
                node.start()
                wait_for_traffic(nodes)
        is_done.set()
        assert calls.result() > 0


def check_tls(nodes: list[Node], folder: Path) -> None:
    ours, theirs = folder / "ours", folder / "theirs"
    for place in (ours, theirs):
        place.mkdir()
        commands = block_of_page("sh", 'new="openssl')
        subprocess.run(["sh", "-ec", commands], cwd=place, check=True, capture_output=True)
    flags = ("--tls-cert", ours / "node.pem", "--tls-key", ours / "node.key")
    for node in nodes:
        node.drain()
        node.start((*flags, "--tls-client-ca", ours / "ca.pem"))

    def expect(status: int, words: str, *client: object) -> None:
        command = [*CHECKED_LOAD, *(node.grpc for node in nodes), "--seconds", "0.3", *client]
        done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == status and words in done.stdout + done.stderr, done

    def identity(place: Path) -> tuple:
        return "--certificate", place / "client.pem", "--key", place / "client.key"

    name, trust = ("--server-name", "gpus.example.com"), ("--authorities", ours / "ca.pem")
    expect(0, "wrong 0", *name, *trust, *identity(ours), "--abandon")
    expect(2, "client certificate", *name, *trust)
    expect(2, "client certificate", *name, *trust, *identity(theirs))
    expect(2, "trusted authority", *name, "--authorities", theirs / "ca.pem", *identity(ours))
    expect(2, "another name", "--server-name", "other.example.com", *trust, *identity(ours))
    expect(2, "may want TLS")


def main() -> None:
    os.environ["PATH"] += ":/usr/sbin"
    in_hub = enter_hub()
    print("The nodes are", "in network namespaces." if in_hub else "on loopback.", flush=True)
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        onnx.save(onnx.parser.parse_model(MODEL), folder / "double.onnx")
        # A client that followed these would find a port of ours that refuses it.
        dead_end = cleanup.enter_context(socket.socket())
        dead_end.bind(("127.0.0.1", 0))
        for variable in ("grpc_proxy", "https_proxy", "http_proxy"):
            os.environ[variable] = f"http://127.0.0.1:{dead_end.getsockname()[1]}"

        command = [SERVE, folder / "double.onnx", "--backend", "mock"]
        nodes = [Node(cleanup, n, command, folder / f"{n}.log", in_hub) for n in (1, 2, 3)]
        for node in nodes:
            node.start()
        print("Failures in turn:", flush=True)
        check_failures_in_turn(nodes)
        print("Behind HAProxy:", flush=True)
        check_haproxy(nodes, folder)
        check_tls(nodes[:2], folder)
        for node in nodes:
            node.drain()


if __name__ == "__main__":
    main()
