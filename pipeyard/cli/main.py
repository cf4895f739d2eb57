"""The commands and their options. Each command's work is imported only when it runs."""

import gc
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from pipeyard.errors import InvalidError, PipeyardError

F = TypeVar("F", bound=Callable[..., Any])
FORMAT_NAMES = ("native", "cloudbuild", "azure", "jenkins", "flow")


def _parse_params(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise InvalidError(f"-p {pair} has no value; write -p {pair}=VALUE")
    return dict(pair.split("=", 1) for pair in pairs)


def reads_a_file(command: F) -> F:
    for option in (
        click.option(
            "--format",
            "format_name",
            type=click.Choice(FORMAT_NAMES),
            help="Default: from the file's name and content.",
        ),
        click.option(
            "--source",
            type=click.Path(exists=True, file_okay=False, path_type=Path),
            help="The files to work on. Default: the file's repository, else its folder.",
        ),
        click.option(
            "-p",
            "--param",
            "params",
            multiple=True,
            metavar="KEY=VALUE",
            callback=_parse_params,
            help="Set a param or substitution.",
        ),
    ):
        command = option(command)
    return command


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
pipeline_file = click.argument("file", type=click.Path(path_type=Path))
target = click.argument("target", required=False)
run_name = click.argument("name", metavar="RUN")
slots = click.option("--slots", type=click.IntRange(1, 10_000), help="How many jobs run at once.")
no_containers = click.option(
    "--no-containers",
    "containers",
    flag_value=False,
    default=None,
    help="Run steps with this machine's own programs.",
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="pipeyard", prog_name="pipeyard")
def pipeyard() -> None:
    """Run the pipeline files that you already have, on your own hardware.

    RUN is a run's id, its first few characters, or `last`.
    """


@pipeyard.command()
@pipeline_file
@target
@reads_a_file
@slots
@no_containers
@click.option("--local", is_flag=True, expose_value=False, help="Use no batch scheduler.")
@as_json
def run(**options: Any) -> int:
    """Run a pipeline here, or only TARGET and what it needs."""
    from pipeyard.cli import starting

    return starting.run(**options)


@pipeyard.command()
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@reads_a_file
@as_json
def check(**options: Any) -> int:
    """Validate pipeline files without running anything."""
    from pipeyard.cli import planning

    return planning.check(**options)


@pipeyard.command()
@pipeline_file
@target
@reads_a_file
@as_json
def plan(**options: Any) -> None:
    """Show a pipeline's jobs, their queues and the Celery canvas."""
    from pipeyard.cli import planning

    planning.plan(**options)


@pipeyard.command()
@click.option(
    "-n", "--limit", type=click.IntRange(0), default=50, help="At most so many; 0 for all."
)
@as_json
def runs(**options: Any) -> None:
    """List runs, newest first."""
    from pipeyard.cli import history

    history.runs(**options)


@pipeyard.command()
@run_name
@click.argument("job", required=False)
@as_json
def show(**options: Any) -> None:
    """Show a run, or all that it takes to reproduce one JOB."""
    from pipeyard.cli import history

    history.show(**options)


@pipeyard.command()
@run_name
@click.argument("job", required=False)
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the end.")
@click.option("--attempt", type=click.IntRange(1), help="Only this attempt of JOB.")
def logs(**options: Any) -> None:
    """Print one JOB's log as it was written, or every job's with prefixes."""
    from pipeyard.cli import history

    history.logs(**options)


@pipeyard.command()
@run_name
@click.argument("job", required=False)
@click.option(
    "--to", type=click.Path(file_okay=False, path_type=Path), help="Save them in this folder."
)
@as_json
def artifacts(**options: Any) -> None:
    """List or save the files that a run kept."""
    from pipeyard.cli import history

    history.artifacts(**options)


@pipeyard.command()
@run_name
@click.option("--force", is_flag=True, help="Kill at once, and run no cleanup jobs.")
@as_json
def cancel(**options: Any) -> None:
    """Stop a run. Its cleanup jobs still run."""
    from pipeyard.cli import control

    control.cancel(**options)


@pipeyard.command()
def schema() -> None:
    """Print the JSON Schema of Pipeyard's own format, for editors."""
    from pipeyard.cli import planning

    planning.schema()


def main() -> None:
    # Start-up makes many objects and no garbage. Long-lived commands turn collection on again.
    gc.disable()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = pipeyard(prog_name="pipeyard", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except click.Abort:
        status = 130
    except PipeyardError as error:
        report(error)
        status = error.exit_status
    except UnicodeEncodeError as error:
        report(InvalidError(f"{error.object!r} is not UTF-8 text; rename it"))
        status = InvalidError.exit_status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    except OSError as error:
        report(PipeyardError(f"{error.filename or 'the system'}: {error.strerror}"))
        status = PipeyardError.exit_status
    sys.exit(status)


def report(error: PipeyardError) -> None:
    print(error if error.at else f"pipeyard: {error}", file=sys.stderr)
