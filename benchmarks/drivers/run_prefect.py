"""Runs graph.json on Prefect, against the server in PREFECT_API_URL."""

import json
import subprocess
from pathlib import Path

from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture
from prefect.task_runners import ThreadPoolTaskRunner

GRAPH = json.loads(Path("graph.json").read_text())


@task(cache_policy=NO_CACHE)
def job(script: str) -> None:
    subprocess.run(["/bin/sh", "-c", script], check=True)


@flow(task_runner=ThreadPoolTaskRunner(GRAPH["slots"]))
def pipeline() -> None:
    futures: dict[str, PrefectFuture[None]] = {}
    for name, needs in GRAPH["needs"].items():
        waits = [futures[need] for need in needs]
        futures[name] = job.submit(GRAPH["scripts"][name], wait_for=waits)
    for future in futures.values():
        future.result()


if __name__ == "__main__":
    pipeline()
