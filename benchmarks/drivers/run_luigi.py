"""Runs graph.json on Luigi's local scheduler."""

import json
import subprocess
import sys
from pathlib import Path

import luigi

GRAPH = json.loads(Path("graph.json").read_text())


class Job(luigi.Task):
    name = luigi.Parameter()

    def requires(self) -> list["Job"]:
        return [Job(need) for need in GRAPH["needs"][self.name]]

    def output(self) -> luigi.LocalTarget:
        return luigi.LocalTarget(f"{self.name}.done")

    def run(self) -> None:
        subprocess.run(["/bin/sh", "-c", GRAPH["scripts"][self.name]], check=True)
        Path(self.output().path).touch()


def main() -> int:
    # By default an idle worker sleeps for seconds, and that would be what is measured.
    config = luigi.configuration.get_config()
    config.set("worker", "wait_interval", "0.01")
    config.set("worker", "wait_jitter", "0")
    needed = {need for needs in GRAPH["needs"].values() for need in needs}
    ends = [Job(name) for name in GRAPH["needs"] if name not in needed]
    succeeded = luigi.build(ends, local_scheduler=True, workers=GRAPH["slots"], log_level="WARNING")
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
