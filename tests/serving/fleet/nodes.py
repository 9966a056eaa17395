"""Nodes of cuactor-serve, each in a network namespace of its own where the system allows that."""

import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

PATIENCE = 90
IN_HUB = "CUACTOR_FLEET_HUB"


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain until {what}"
        time.sleep(0.05)


def enter_hub() -> bool:
    """Starts this script again in a new network namespace, if it may, and says whether it is there.

    The namespaces have no names, so they and their links go with their processes, however the test
    ends, and the machine's own network is never touched.
    """
    if IN_HUB in os.environ:
        return os.environ[IN_HUB] == "1"
    if all(map(shutil.which, ["unshare", "nsenter", "ip"])):
        probe = "ip link add type veth && unshare --net true"
        for unshare in (["unshare", "--net"], ["unshare", "--net", "--map-root-user"]):
            if subprocess.run([*unshare, "sh", "-c", probe], capture_output=True).returncode == 0:
                again = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", *sys.orig_argv]
                os.execvpe("unshare", unshare + again, os.environ | {IN_HUB: "1"})
    return False


def start(cleanup: ExitStack, command: list, **options) -> subprocess.Popen:
    process = cleanup.enter_context(subprocess.Popen(command, text=True, **options))
    cleanup.callback(process.kill)
    return process


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        sockets = [held.enter_context(socket.socket()) for _ in range(count)]
        for one in sockets:
            one.bind(("127.0.0.1", 0))
        return [one.getsockname()[1] for one in sockets]


def ask(address: str, path: str, body: dict | None = None) -> tuple[int, bytes]:
    connection = http.client.HTTPConnection(address, timeout=PATIENCE)
    try:
        connection.request("POST" if body else "GET", path, body and json.dumps(body))
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


class Node:
    """It keeps its addresses when it is started again."""

    def __init__(self, cleanup: ExitStack, number: int, command: list, log: Path, in_hub: bool):
        self.cleanup, self.number, self.command, self.log = cleanup, number, command, log
        self.host, self.ports, self.inside = "127.0.0.1", [0, 0], []
        if in_hub:
            self.make_namespace()

    def make_namespace(self) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = start(self.cleanup, ["unshare", "--net", "sh", "-c", "echo; exec cat"], **pipes)
        holder.stdout.readline()
        self.inside = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
        self.host, link = f"10.0.{self.number}.2", f"node{self.number}"
        for prefix, words in [
            ([], f"link add {link} type veth peer name eth0 netns {holder.pid}"),
            ([], f"address add 10.0.{self.number}.1/24 dev {link}"),
            ([], f"link set {link} up"),
            (self.inside, f"address add {self.host}/24 dev eth0"),
            (self.inside, "link set eth0 up"),
        ]:
            subprocess.run([*prefix, "ip", *words.split()], check=True)

    @property
    def http(self) -> str:
        return f"{self.host}:{self.ports[0]}"

    @property
    def grpc(self) -> str:
        return f"{self.host}:{self.ports[1]}"

    def start(self, flags: tuple = ("--allow-insecure",)) -> None:
        where = f"--host {self.host} --http-port {self.ports[0]} --grpc-port {self.ports[1]}"
        command = [*self.inside, *self.command, *where.split(), *flags]
        with self.log.open("a") as log:
            self.process = start(self.cleanup, command, stdout=subprocess.PIPE, stderr=log)
        while not (line := self.process.stdout.readline()).startswith("ready"):
            assert line, f"node {self.number} did not start:\n{self.log.read_text()}"
            if line.startswith("listening on"):
                self.ports["grpc" in line] = int(line.split()[2].rsplit(":", 1)[1])

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def drain(self) -> None:
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.log.read_text()

    def freeze(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def answers(self) -> int:
        statistics = json.loads(ask(self.http, "/v2/models/stats")[1])["model_stats"][0]
        return int(statistics["inference_stats"]["success"]["count"])


def wait_for_traffic(nodes: list[Node], count: int = 60) -> None:
    for node in nodes:
        goal = node.answers() + count
        wait_until(lambda n=node, g=goal: n.answers() >= g, f"node {node.number} got traffic")
