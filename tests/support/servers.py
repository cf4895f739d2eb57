import contextlib
import socket
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import redis

from support.waiting import wait_for


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def answers(url):
    try:
        with redis.Redis.from_url(url) as client:
            return client.ping()
    except redis.RedisError:
        return False


class RedisServer:
    """A real Redis on loopback, with a password."""

    password = "redis-pa55word"

    def __init__(self, folder, *options, durable=False):
        self.folder = folder / "redis"
        self.folder.mkdir()
        self.port = free_port()
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"
        self._options = [*options, *["--appendonly", "yes", "--appendfsync", "always"] * durable]

    def start(self):
        self.process = subprocess.Popen(
            [
                *("redis-server", "--bind", "127.0.0.1", "--port", str(self.port)),
                *("--dir", self.folder, "--save", "", "--requirepass", self.password),
                *self._options,
            ],
            stdout=subprocess.DEVNULL,
        )
        wait_for(lambda: answers(self.url))

    def kill(self):
        self.process.kill()
        self.process.wait()

    def client(self):
        return redis.Redis.from_url(self.url, protocol=2)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


@contextlib.contextmanager
def fake_server():
    program = "import sys, pipeyard.store.fake_server as s; s.serve(sys.argv[1]); sys.stdin.read()"
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        command = [sys.executable, "-c", program, f"{folder}/socket"]
        with subprocess.Popen(command, stdin=subprocess.PIPE):
            url = f"unix://{folder}/socket"
            wait_for(lambda: answers(url))
            yield SimpleNamespace(url=url)


def lasting_keys(client):
    """What would stay in Redis for good, apart from the few keys that belong to no run."""
    shared = {b"pipeyard:tickets", b"pipeyard:swept", b"pipeyard:workers", b"pipeyard:fleet"}
    expiries = {key: client.ttl(key) for key in client.scan_iter(count=10_000)}
    return {key for key, seconds in expiries.items() if seconds == -1 or seconds > 300} - shared
