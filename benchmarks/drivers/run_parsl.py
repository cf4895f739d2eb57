"""Runs graph.json on Parsl's HighThroughputExecutor."""

import json
from concurrent.futures import Future
from pathlib import Path

import parsl
from parsl.executors import HighThroughputExecutor
from parsl.providers import LocalProvider


# Not a bash_app, which would start bash where the other engines start sh.
@parsl.python_app
def job(script: str, *needs: None) -> None:
    # Parsl sends the function to its workers without this module.
    import subprocess

    subprocess.run(["/bin/sh", "-c", script], check=True)


def main() -> None:
    graph = json.loads(Path("graph.json").read_text())
    executor = HighThroughputExecutor(
        address="127.0.0.1",
        max_workers_per_node=graph["slots"],
        # Otherwise it starts no more workers than there are cores.
        cores_per_worker=0.01,
        poll_period=1,
        provider=LocalProvider(init_blocks=1, max_blocks=1),
    )
    config = parsl.Config(
        executors=[executor], strategy_period=0.1, initialize_logging=False, usage_tracking=0
    )
    with parsl.load(config):
        futures: dict[str, Future[None]] = {}
        for name, needs in graph["needs"].items():
            futures[name] = job(graph["scripts"][name], *(futures[need] for need in needs))
        for future in futures.values():
            future.result()


if __name__ == "__main__":
    main()
