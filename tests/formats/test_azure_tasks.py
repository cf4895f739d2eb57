"""The table of tasks and the script tasks, with the context that the other tasks' tests share."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pipeyard import files
from pipeyard.errors import JobFailedError
from pipeyard.formats.azure import tasks


class Job:
    """A TaskContext of real processes and files."""

    in_container = False

    def __init__(self, top):
        self.top = top
        self.sources = top / "work [1]" / "s"
        self.temp, self.caches, self.bin = top / "temp", top / "caches", top / "bin"
        for folder in (self.sources, self.temp, self.caches, self.bin):
            folder.mkdir(parents=True)
        self.inputs, self.tools, self.artifacts = {}, {}, {}
        self.log, self.tests, self.actions = [], [], []
        self.path = [str(self.bin), "/usr/bin", "/bin"]
        self.variables = {
            "system.defaultworkingdirectory": str(self.sources),
            "pipeline.workspace": str(self.sources.parent),
            "system.artifactsdirectory": str(self.sources.parent / "a"),
            "system.jobidentifier": "Build.Linux_x64.__default",
            "build.buildid": "7",
            "build.sourcebranch": "refs/heads/main",
        }

    def step(self, reference, **inputs):
        """Run a task, and give what it logged."""
        self.inputs = {name.lower(): str(value).strip() for name, value in inputs.items()}
        self.log = []
        tasks.find(reference)(self)
        return "\n".join(self.log)

    def bash(self, script, **inputs):
        return self.step("Bash@3", targetType="inline", script=script, **inputs)

    def finish(self):
        while self.actions:
            self.actions.pop()()

    def write(self, *names, text=None):
        for name in names:
            (self.sources / name).parent.mkdir(parents=True, exist_ok=True)
            (self.sources / name).write_text(name if text is None else text)

    def program(self, path, script):
        file = self.bin / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"#!/bin/sh\n{script}\n")
        file.chmod(0o755)

    def listing(self, folder=""):
        top = self.sources / folder
        return sorted(path for path in files.walk(top) if not (top / path).is_dir())

    def variable(self, name):
        return self.variables.get(name.lower(), "")

    def set_variable(self, name, value, *, output=False):
        self.variables[("step." * output + name).lower()] = value

    def prepend_path(self, folder):
        self.path.insert(0, folder)

    def _process(self, command, folder=None, env=None):
        return subprocess.run(
            command,
            cwd=folder or self.sources,
            env={"PATH": ":".join(self.path), "HOME": str(self.top), **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, *command, folder=None, env=None):
        done = self._process(command, folder, env)
        self.log += done.stdout.splitlines()
        return done.returncode

    def capture(self, *command):
        try:
            done = self._process(command)
        except OSError:
            return None
        return None if done.returncode else done.stdout

    def say(self, text):
        self.log.append(text)

    def publish(self, artifact, top, paths):
        stream = io.BytesIO()
        files.pack(top, paths, stream, compress=False, prefix=f"{artifact}/")
        self.artifacts.setdefault(artifact, []).append(stream.getvalue())

    def download(self, artifact, target, place):
        seen = []
        for name, parts in self.artifacts.items():
            for part in parts if artifact in (None, name) else ():
                files.unpack(io.BytesIO(part), target, lambda p: seen.append(p) or place(p))
        return seen

    def published(self, artifact):
        return sorted(
            path.partition("/")[2] for path in self.download(artifact, self.temp, lambda _: None)
        )

    def report_tests(self, tests):
        self.tests.append(tests)

    def after_success(self, action):
        self.actions.append(action)


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def test_a_reference_ignores_case_and_minor_versions():
    assert tasks.find("bash@3.227.0")
    assert tasks.problem("COPYFILES@2", {"unheardof": "x"}) is None
    assert tasks.find("Bash@2") is tasks.find("Bash") is tasks.find("AzureCLI@2") is None


@pytest.mark.parametrize(
    ("reference", "inputs", "expected"),
    [
        ("AzureCLI@2", {}, "the task AzureCLI@2"),
        ("Docker@1", {}, "the task Docker@1 (there is @2)"),
        ("Docker@2", {"command": "Start"}, "the Docker task's start command"),
        ("ExtractFiles@1", {"archivefilepatterns": "*.7z"}, "extracting a .7z archive"),
        ("DownloadPipelineArtifact@2", {"source": "$(where)"}, None),
        (
            "DownloadBuildArtifacts@0",
            {"buildtype": "specific"},
            "downloading artifacts from another run or pipeline",
        ),
    ],
)
def test_what_is_not_supported_is_named(reference, inputs, expected):
    assert tasks.problem(reference, inputs) == expected


def test_what_a_macro_hid_fails_the_step(job):
    with pytest.raises(JobFailedError, match="another run or pipeline is not supported"):
        job.step("DownloadPipelineArtifact@2", source="specific")


def test_checking_loads_no_task():
    code = (
        "import sys; from pipeyard.formats.azure import tasks; tasks.problem('Cache@2', {});"
        "print([name for name in sys.modules if name.endswith(('caching', 'pathspec'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_the_manual_lists_every_task():
    manual = (Path(__file__).parents[2] / "docs" / "azure-tasks.md").read_text()
    assert [task.name for task in tasks._TASKS if f"`{task.name}`" not in manual] == []


def test_only_the_last_command_of_a_script_counts(job):
    assert job.bash("false\necho on") == "on"
    with pytest.raises(JobFailedError, match="exited with 3") as failure:
        job.step("CmdLine@2", script="exit 3")
    assert failure.value.exit_code == 3


def test_a_script_file_runs_in_bash_with_its_arguments(job):
    job.write("it's/run.sh", text='#!/bin/false\necho "$2|${PWD##*/}"')
    log = job.step("Bash@3", filePath="it's/run.sh", arguments="a 'b c'", workingDirectory="it's")
    assert log == "b c|it's"


def test_a_missing_working_directory_is_named(job):
    with pytest.raises(JobFailedError, match=r"workingDirectory: there is no folder .*/gone"):
        job.bash("true", workingDirectory="gone")


def test_standard_error_fails_a_step_only_when_asked(job):
    assert job.bash("echo oops >&2") == "oops"
    assert job.bash("echo fine", failOnStderr="true") == "fine"
    with pytest.raises(JobFailedError, match="standard error"):
        job.bash("echo oops >&2", failOnStderr="True")
    assert job.log == ["oops"]
    with pytest.raises(JobFailedError, match="exited with 4"):
        job.bash("exit 4", failOnStderr="true")


def test_the_startup_file_is_read_once(job):
    job.write("start", text="echo started")
    assert job.bash("true", bashEnvValue="./start", failOnStderr="true") == "started"


def test_powershell_stops_on_errors_and_passes_on_the_last_exit_code(job):
    job.program("pwsh", r"""echo "$1 $2 $3 $4"; file=${5#. \'}; cat "${file%\'}" """)
    assert job.step("PowerShell@2", targetType="inline", script="Get-Date").splitlines() == [
        "-NoLogo -NoProfile -NonInteractive -Command",
        "$errorActionPreference = 'Stop'",
        "$progressPreference = 'SilentlyContinue'",
        "Get-Date",
        "if (Test-Path variable:LASTEXITCODE) { exit $LASTEXITCODE }",
    ]


def test_powershell_says_when_it_is_not_installed(job):
    os.symlink("/bin/sh", job.bin / "sh")
    job.path = [str(job.bin)]
    with pytest.raises(JobFailedError, match="pwsh is not on PATH"):
        job.step("PowerShell@2", targetType="inline", script="1")
