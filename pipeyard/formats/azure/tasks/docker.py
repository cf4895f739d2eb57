"""Docker, by the docker program and with the logins that the worker already has."""

import json
import re
from pathlib import Path

from pipeyard.errors import JobFailedError
from pipeyard.formats.azure.tasks.context import TaskContext
from pipeyard.formats.azure.tasks.failures import check_exit, warn
from pipeyard.formats.azure.tasks.inputs import Inputs
from pipeyard.formats.azure.tasks.patterns import Patterns

_QUOTED = r'"((?:\\.|[^"\\])*)"?'
_HAS_HOST = re.compile(r"([^/]*[.:][^/]*|localhost)/")


def docker(context: TaskContext) -> None:
    inputs = Inputs(context)
    command = inputs.text("command", default="buildAndPush")
    arguments = _split(inputs.text("arguments"))
    match command.lower():
        case "login":
            _log_in(context, inputs.required("containerRegistry"))
        case "logout":
            _log_out(context, inputs.text("containerRegistry"))
        case "build":
            _build(context, _images(context, pushing=False), arguments)
        case "push":
            _push(context, _images(context, pushing=True), arguments)
        case "buildandpush":
            if arguments:
                warn(context, "buildAndPush ignores the input arguments")
            images = _images(context, pushing=True)
            _build(context, images, [])
            _push(context, images, [])
        case _:
            check_exit(context.run("docker", *_split(command), *arguments))


def _split(line: str) -> list[str]:
    """Azure's rule, not a shell's: only double quotes group, and a backslash escapes only them."""
    return [
        re.sub(_QUOTED, lambda quoted: quoted[1].replace('\\"', '"'), word[0])
        for word in re.finditer(rf'(?:{_QUOTED}|[^\s"])+', line)
    ]


def _logins_file(context: TaskContext) -> Path:
    return context.temp / "docker-connections.json"


def _logins(context: TaskContext) -> list[str]:
    file = _logins_file(context)
    return list(json.loads(file.read_text())) if file.exists() else []


def _log_in(context: TaskContext, connection: str) -> None:
    """Later steps that name no connection use those that the job has logged in to."""
    _logins_file(context).write_text(json.dumps([*_logins(context), connection]))
    context.say(f"There is no service connection {connection} here; the worker's logins apply")


def _log_out(context: TaskContext, connection: str) -> None:
    left = [other for other in _logins(context) if connection and other != connection]
    _logins_file(context).write_text(json.dumps(left))


def _images(context: TaskContext, *, pushing: bool) -> list[str]:
    inputs = Inputs(context)
    repository = inputs.text("repository").lower().replace(" ", "")
    if not repository:
        warn(context, "no repository is given, so no image is tagged or pushed")
        return []
    named = inputs.text("containerRegistry")
    connections = [named] if named else _logins(context)
    if pushing and not connections and not _HAS_HOST.match(repository):
        raise JobFailedError(
            f"no registry to push {repository} to: give containerRegistry, "
            "and set the variable Docker.Registry.<connection>"
        )
    names = [_qualified(context, repository, each, pushing=pushing) for each in connections]
    # An empty `tags` differs from none: it leaves the tag to Docker.
    text = context.inputs.get("tags", context.variable("Build.BuildId"))
    tags = [f":{tag}" for tag in re.findall(r"[^\s,]+", text)] or [""]
    return list(dict.fromkeys(name + tag for name in names or [repository] for tag in tags))


def _qualified(context: TaskContext, repository: str, connection: str, *, pushing: bool) -> str:
    variable = f"Docker.Registry.{connection}"
    registry = re.sub(r"^https?://|/(v[12]/?)?$", "", context.variable(variable).strip().lower())
    if not registry:
        warn(context, f"set the variable {variable} to that connection's registry", fail=pushing)
        return repository
    if not _HAS_HOST.match(f"{registry}/"):
        # Docker would take it for an account on Docker Hub.
        raise JobFailedError(
            f"{variable} is '{registry}', which needs a dot or a port to be a host"
        )
    return f"{registry}/{repository.removeprefix(f'{registry}/')}"


def _build(context: TaskContext, images: list[str], arguments: list[str]) -> None:
    inputs = Inputs(context)
    pattern = inputs.text("Dockerfile", default="**/Dockerfile")
    found = Patterns([pattern], inputs.rooted("")).files()
    if not found:
        raise JobFailedError(f"Dockerfile: no file matches {pattern}")
    file = min(found, key=lambda path: len(path.parts))
    beside = inputs.text("buildContext", default="**").endswith("**")
    folder = file.parent if beside else inputs.path("buildContext")
    tags = [word for image in images for word in ("-t", image)]
    context.say(f"Building {file}")
    check_exit(context.run("docker", "build", "-f", str(file), *arguments, *tags, str(folder)))


def _push(context: TaskContext, images: list[str], arguments: list[str]) -> None:
    for image in images:
        check_exit(context.run("docker", "push", image, *arguments))
