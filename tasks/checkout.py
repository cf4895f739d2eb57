"""Fetches a git repository into a workspace, as steps that can be stopped like any other."""

from pathlib import Path

from pipeyard.errors import JobFailedError
from pipeyard.pipeline.model import Repository, Step
from pipeyard.runs import repositories
from pipeyard.tasks.shells.process import ProcessShell
from pipeyard.tasks.surroundings import Surroundings


def fetch(around: Surroundings, repository: Repository, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    env = around.variables | repositories.login_environment(around.context.settings)
    shell = ProcessShell(around)
    try:
        for arguments in repositories.fetch_commands(repository):
            step = Step(entrypoint="git", args=tuple(arguments), dir=str(folder), env=env)
            if shell.exec(step, around.log.write):
                raise JobFailedError(
                    f"git {arguments[0]} of {repository.url} failed; {repositories.LOGIN_HINT}"
                )
    finally:
        shell.close()
