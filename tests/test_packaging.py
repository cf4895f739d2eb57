"""Pipeyard as a newcomer gets it: installed, with no Redis, and not as root."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.user import CHECKOUT

NOBODY = 65534
WHEELS = CHECKOUT / ".venv/wheels"
AS_USER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}


def call(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def python_for_the_user():
    """Root's own Python may be in a folder that nobody else can enter."""
    for python in (sys._base_executable, "/usr/bin/python3"):
        try:
            same = f"import sys; assert sys.version_info[:2] == {sys.version_info[:2]}"
            call(python, "-c", same, cwd="/", **AS_USER)
            return python
        except (OSError, AssertionError):
            continue
    pytest.skip("needs a Python of this version that a user who is not root can run")


@pytest.fixture
def folder():
    if not WHEELS.exists():
        pytest.skip("needs the wheels that scripts/setup keeps")
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        os.chmod(name, 0o777)
        yield Path(name)


def install(folder, kind):
    source = folder / "source"
    tracked = call(
        "git", "-C", CHECKOUT, "ls-files", "-z", "--cached", "--others", "--exclude-standard"
    )
    for name in filter(None, tracked.split("\0")):
        if (CHECKOUT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, source / name)
    offline = os.environ | {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(WHEELS)}
    if kind == "wheel":
        call(sys.executable, "-m", "build", "--outdir", folder / "dist", source, env=offline)
        target = next(folder.glob("dist/*.whl"))
    else:
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.test")
        for command in (["init"], ["add", "."], ["commit", "-m", "test"]):
            call("git", *identity, *command, cwd=source)
        target = f"git+file://{source}"
    call(python_for_the_user(), "-m", "venv", "--without-pip", folder / "venv")
    call(sys.executable, "-m", "pip", "--python", folder / "venv", "install", target, env=offline)
    return folder / "venv/bin/pipeyard"


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_it_runs_installed_beside_a_users_own_tasks_py(folder, kind):
    pipeyard = install(folder, kind)
    project = folder / "project"
    project.mkdir()
    project.chmod(0o777)
    for module in ("tasks", "workers", "celeryconfig", "redis"):
        (project / f"{module}.py").write_text("raise SystemExit('the user module was imported')")
    shutil.copy(CHECKOUT / "examples/hello.yaml", project)
    (folder / "bin").mkdir()
    (folder / "bin/sleep").symlink_to(shutil.which("sleep"))
    env = {"HOME": str(project), "PATH": str(folder / "bin")}

    output = call(pipeyard, "run", "hello.yaml", cwd=project, env=env, **AS_USER)
    assert re.search(r"succeeded in .* \(6 succeeded\)", output)
    assert (project / ".local/state/pipeyard").stat().st_mode & 0o777 == 0o700


@pytest.mark.lab
def test_what_containers_make_as_root_is_given_back_to_the_user(folder):
    pipeyard = install(folder, "wheel")
    project = folder / "project"
    project.mkdir()
    os.chown(project, NOBODY, NOBODY)
    (project / "p.yaml").write_text("jobs: {a: {image: busybox, run: mkdir made; touch made/file}}")
    (project / "cloudbuild.yaml").write_text(
        "steps: [{name: busybox, script: mkdir -p made/inner}]"
    )
    env = {"HOME": str(project), "DOCKER_HOST": os.environ["DOCKER_HOST"]}
    group = os.stat(env["DOCKER_HOST"].removeprefix("unix://")).st_gid
    for file in ("p.yaml", "cloudbuild.yaml"):
        call(pipeyard, "run", file, cwd=project, env=env, **AS_USER | {"extra_groups": [group]})
    made = [path for path in project.rglob("*") if "made" in path.parts]
    assert {path.name for path in made} == {"made", "file", "inner"}
    assert {path.stat().st_uid for path in made} == {NOBODY}
