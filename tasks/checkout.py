"""Fetches a git repository into a workspace, with the worker's own git and its credentials."""

from pathlib import Path

from pipeyard.errors import JobFailedError
from pipeyard.pipeline.model import Repository, Step
from pipeyard.tasks.shells.process import ProcessShell
from pipeyard.tasks.surroundings import Surroundings


def fetch(around: Surroundings, repository: Repository, folder: Path) -> None:
    depth = [f"--depth={repository.depth}"] if repository.depth else []
    tags = "--tags" if repository.tags else "--no-tags"
    commands = [
        ["init", "--quiet"],
        ["config", "remote.origin.url", repository.url],
        ["fetch", "--quiet", tags, *depth, "--", "origin", repository.revision],
        ["checkout", "--quiet", "--force", "--detach", "FETCH_HEAD"],
    ]
    if repository.submodules:
        commands.append(["submodule", "update", "--quiet", "--init", "--recursive"])
    folder.mkdir(parents=True, exist_ok=True)
    env = {**around.variables, "GIT_TERMINAL_PROMPT": "0"}
    shell = ProcessShell(around)
    try:
        for arguments in commands:
            step = Step(entrypoint="git", args=tuple(arguments), dir=str(folder), env=env)
            if code := shell.exec(step, around.log.write):
                raise JobFailedError(f"git {arguments[0]} of {repository.url} exited with {code}")
    finally:
        shell.close()
