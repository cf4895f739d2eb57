"""A Prefect server for one run.

One that stayed up would work through its backlog of events while other engines were timed.
"""

import http.client
import socket
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from harness import BenchmarkError
from harness.processes import last_lines, started

HOST = "127.0.0.1"
START_SECONDS = 180
SETTINGS = {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_LOGGING_LEVEL": "WARNING",
}


@contextmanager
def serving(programs: Path, home: Path, base: dict[str, str]) -> Iterator[dict[str, str]]:
    """Gives a client's settings. `home` is kept between runs, so its database is made once."""
    home.mkdir(exist_ok=True)
    with socket.create_server((HOST, 0)) as unused:
        port = unused.getsockname()[1]
    env = SETTINGS | {"PREFECT_HOME": str(home), "PREFECT_API_URL": f"http://{HOST}:{port}/api"}
    command = [str(programs / "prefect"), "server", "start", "--host", HOST, "--port", str(port)]
    output = home / "output"
    with started(command, home, base | env, output) as server:
        deadline = time.monotonic() + START_SECONDS
        while not _healthy(port):
            if server.poll() is not None or time.monotonic() > deadline:
                raise BenchmarkError(f"its server did not start:\n{last_lines(output)}")
            time.sleep(0.1)
        yield env


def _healthy(port: int) -> bool:
    with closing(http.client.HTTPConnection(HOST, port, timeout=5)) as connection:
        try:
            connection.request("GET", "/api/health")
            return connection.getresponse().status == 200
        except OSError:
            return False
