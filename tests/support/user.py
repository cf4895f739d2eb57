import contextlib
import json
import os
import subprocess
import sys
import textwrap
import uuid
from pathlib import Path

import psutil
import pytest
import yaml

from support.waiting import wait_for

CHECKOUT = Path(__file__).parents[2]
PIPEYARD = [sys.executable, "-P", "-m", "pipeyard"]


def shared_file(name):
    path = CHECKOUT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"needs ../shared/{name}")
    return path


class User:
    """Runs the real command, and fails the test if a process outlives it."""

    def __init__(self, folder):
        self.folder = folder
        self.project = folder / "project"
        self.project.mkdir(parents=True)
        self.home = folder / "state"
        self.env = {name: value for name, value in os.environ.items() if "PIPEYARD" not in name}
        self.env |= {
            "PIPEYARD_HOME": str(self.home),
            "XDG_CONFIG_HOME": str(folder / "config"),
            "AWS_EC2_METADATA_DISABLED": "true",
            "TEST_MARK": uuid.uuid4().hex,
        }
        self._started = []

    def write(self, name, content):
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            # Through JSON, so that a shared value is not written as an alias, which Azure lacks.
            content = yaml.safe_dump(json.loads(json.dumps(content)), sort_keys=False)
        path.write_bytes(
            content if isinstance(content, bytes) else textwrap.dedent(content).encode()
        )
        return path

    def read(self, name):
        return (self.project / name).read_text()

    def has(self, name):
        return (self.project / name).exists()

    def pipeyard(self, *arguments, status=0, env=None, text=True):
        done = subprocess.run(
            [*PIPEYARD, *map(str, arguments)],
            cwd=self.project,
            env=self.env | (env or {}),
            capture_output=True,
            stdin=subprocess.DEVNULL,
            **({"encoding": "utf-8", "errors": "replace"} if text else {}),
        )
        assert "Traceback" not in str(done.stderr), done.stderr
        assert status is None or done.returncode == status, f"{done.stdout}\n{done.stderr}"
        return done

    def json(self, *arguments, **options):
        return json.loads(self.pipeyard(*arguments, "--json", **options).stdout)

    def run(self, pipeline, *arguments, name="pipeyard.yaml", **options):
        return Run(self, self.json("run", self.write(name, pipeline).name, *arguments, **options))

    def build(self, pipeline, *arguments, **options):
        return self.run(pipeline, *arguments, name="cloudbuild.yaml", **options)

    def azure(self, pipeline, *arguments, **options):
        return self.run(pipeline, *arguments, name="azure-pipelines.yml", **options)

    def start(self, *arguments, env=None, program=PIPEYARD, **options):
        """In the background, in a session of its own, with its output in `process.output`."""
        output = self.folder / f"output-{len(self._started)}"
        with output.open("wb") as file:
            process = subprocess.Popen(
                [*program, *map(str, arguments)],
                cwd=self.project,
                env=self.env | (env or {}),
                start_new_session=True,
                **{"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file} | options,
            )
        process.output = output
        self._started.append(process)
        return process

    def show(self, run="last"):
        return Run(self, self.json("show", run))

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.test"]
        return subprocess.run(
            ["git", *identity, *arguments],
            cwd=self.project,
            check=True,
            capture_output=True,
            text=True,
        ).stdout.strip()

    def commit_all(self):
        self.git("init", "--quiet", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "test")

    def log_in_to_registries(self):
        self.env["DOCKER_CONFIG"] = f"{os.environ['LAB_STATE']}/login"

    def hide_programs(self, *names):
        """Give the user a PATH that has everything but these."""
        links = self.folder / f"path-without-{names[0]}"
        links.mkdir()
        for folder in ("/usr/bin", "/bin"):
            for program in os.scandir(folder):
                if program.name not in names:
                    with contextlib.suppress(FileExistsError):
                        (links / program.name).symlink_to(program.path)
        self.env["PATH"] = str(links)

    def add_program(self, name, script):
        program = self.folder / "programs" / name
        program.parent.mkdir(exist_ok=True)
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        self.env["PATH"] = f"{program.parent}{os.pathsep}{self.env['PATH']}"

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                is_ours = process.environ().get("TEST_MARK") == self.env["TEST_MARK"]
                if is_ours and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def sleepers(self):
        """The `sleep 1000` processes that steps have left running."""
        found = []
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                found += [process] * (process.cmdline() == ["sleep", "1000"])
        return found

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            for process in self._started:
                if process.poll() is None:
                    process.kill()
                process.wait()
            wait_for(lambda: not self.processes(), seconds=15)
        finally:
            for process in self.processes():
                process.kill()


class Run(dict):
    def __init__(self, user, value):
        super().__init__(value)
        self._user = user
        self.id = value["id"]
        self.jobs = {job["id"]: job for job in value["jobs"]}
        self.statuses = {job["id"]: job["status"] for job in value["jobs"]}

    def printed(self, job):
        """A log without the headings of its steps."""
        return [line for line in self.log(job).splitlines() if not line.startswith("--- ")]

    def log(self, job):
        return self._user.pipeyard("logs", self.id, job).stdout
