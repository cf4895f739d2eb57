"""Runs the pipelines whose runs on Azure are recorded, and compares the outcomes.

python benchmarks/azure_runs.py FOLDER

FOLDER is a checkout of PGielniak/azdo-pipeline-emulator. This executes its pipelines' scripts, so
read them first, and run it in the lab (tests/lab/README.md).
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

# E06-run-step is not here: it needs pwsh, and its recording holds Azure's own paths.
PRINTING = (
    "condition-flow",
    "env-materialization",
    "logging-commands",
    "macro-expansion",
    "readonly-variables",
    "setvariable",
)


def run(experiment: Path) -> tuple[dict[str, Any], list[str]]:
    """The run as JSON, and the lines of its logs."""
    with tempfile.TemporaryDirectory() as scratch:
        (source := Path(scratch, "source")).mkdir()
        shutil.copy(next(experiment.glob("*.yml")), source / "azure-pipelines.yml")
        env = os.environ | {"PIPEYARD_HOME": f"{scratch}/state"}

        def pipeyard(*arguments: str) -> str:
            command = [sys.executable, "-m", "pipeyard", *arguments]
            return subprocess.run(
                command, cwd=source, env=env, capture_output=True, text=True
            ).stdout

        ended = json.loads(pipeyard("run", "azure-pipelines.yml", "--json"))
        ran = [job["id"] for job in ended["jobs"] if job["attempts"]]
        return ended, "".join(pipeyard("logs", "last", job) for job in ran).splitlines()


def compare_conditions(experiment: Path) -> None:
    recording = (experiment / "real-run.md").read_text()
    theirs = dict(re.findall(r"^\| `(\w+)` \| `.*?` \| (\w+) \|", recording, re.MULTILINE))
    ours = {
        job["id"]: job["outputs"].get("Agent.JobStatus", job["status"]).lower()
        for job in run(experiment)[0]["jobs"]
    }
    for job, result in theirs.items():
        if ours.get(job) != result:
            print(f"  {job}: ours {ours.get(job)}, Azure's {result}")
    print(f"{experiment.name}: {len(theirs.items() & ours.items())} of {len(theirs)} jobs agree")


def compare_logs(experiment: Path) -> None:
    recording = (experiment / "real-run.md").read_text()
    block = recording.partition("log lines\n")[2].split("```")[1].splitlines()[1:]
    lines = [re.sub(r"^\S+Z ", "", line) for line in block]
    # The agent's own messages are worded differently here.
    theirs = [line for line in lines if not line.startswith(("##[error]", "Skipping step"))]
    result = re.findall(r"result `(\w+)`", recording)[0]
    ended, ours = run(experiment)
    for line in set(theirs) - set(ours):
        print(f"  not printed: {line}")
    print(
        f"{experiment.name}: {sum(line in ours for line in theirs)} of {len(theirs)} lines agree; "
        f"ours {ended['status']}, Azure's {result}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    experiments = parser.parse_args().folder / "research/experiments"
    compare_conditions(experiments / "E02-status")
    for name in PRINTING:
        compare_logs(experiments / f"E06-{name}")


if __name__ == "__main__":
    main()
