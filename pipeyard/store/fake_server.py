"""fakeredis on a unix socket, for machines that have no Redis."""

import select
import socket
import socketserver
import threading
from collections.abc import Callable
from typing import Any

import redis
from fakeredis import FakeRedisConnection, FakeServer
from fakeredis._clients._tcp_server import encode_reply

# How long a published message may wait for a subscriber that is sending nothing.
PUSH_POLL_SECONDS = 0.1


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN
    data = FakeServer()


class _Client(socketserver.BaseRequestHandler):
    """fakeredis's own handler is tied to TCP addresses, and drops large replies."""

    def handle(self) -> None:
        fake: Any = FakeRedisConnection(server=_Server.data, protocol=2)
        readable = select.poll()
        readable.register(self.request, select.POLLIN)
        try:
            while True:
                if readable.poll(PUSH_POLL_SECONDS * 1000):
                    if not (data := self.request.recv(1 << 20)):
                        return
                    fake.get_socket().sendall(data)
                if replies := b"".join(iter(lambda: self._next_reply(fake), b"")):
                    self.request.sendall(replies)
        except ConnectionError:
            return
        finally:
            fake.disconnect()

    def _next_reply(self, fake: Any) -> bytes:
        if not fake.can_read():
            return b""
        try:
            reply = fake.read_response(push_request=True, disable_decoding=True)
        except redis.RedisError as error:
            reply = error
        return encode_reply(reply, fake.get_socket()._client_info.protocol_version)


def serve(path: str) -> Callable[[], object]:
    """Serve from a thread, and return what stops new connections."""
    server = _Server(path, _Client)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.socket.close
