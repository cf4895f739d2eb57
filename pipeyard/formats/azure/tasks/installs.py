"""Finding the installed versions of a tool.

Everything is asked of programs run where the steps run, so a container is searched like a host.
"""

import glob
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pipeyard.errors import JobFailedError
from pipeyard.formats.azure.tasks.context import TaskContext
from pipeyard.formats.azure.tasks.failures import warn
from pipeyard.formats.azure.tasks.inputs import Inputs
from pipeyard.formats.azure.tasks.versions import Spec, Version

# With IFS empty, a word is expanded as a glob but not split.
_EXPAND = (
    'IFS=; for glob; do for file in $glob; do if [ -f "$file" ] && [ -x "$file" ]; '
    'then printf "%s\\n" "$file"; fi; done; done'
)
_MANAGERS = ("$HOME/.asdf/installs", "$HOME/.local/share/mise/installs")


class Install(NamedTuple):
    version: Version
    path: Path
    """The program or its home, whichever the tool's task needs."""


class Tool(NamedTuple):
    name: str
    """As in the `tools` setting."""
    programs: Sequence[str]
    """Globs of its program's name."""
    cached_as: str
    """Its folder in an agent's tools directory."""
    places: Sequence[str]
    """Globs of the usual folders. Each may start with a $VARIABLE."""
    probe: Callable[[TaskContext, str], Iterable[tuple[str, str]]]
    """The version and the path of each install that a program stands for."""


def select(context: TaskContext, tool: Tool, spec: Spec) -> Install:
    """The newest that fits, from the `tools` setting if any there does."""
    inputs = Inputs(context)
    if inputs.flag("force32bit") or inputs.text("architecture", "jdkArchitectureOption") == "x86":
        warn(context, "a 32-bit build is asked for, but only the version is matched")
    seen: list[Install] = []
    for found in search(context, tool):
        if fitting := [install for install in found if spec.allows(install.version)]:
            chosen = max(fitting, key=lambda install: install.version)
            context.say(f"Using {tool.name} {chosen.version.text} at {chosen.path}")
            return chosen
        seen += found
    raise missing(context, tool, spec.text, seen)


def missing(
    context: TaskContext, tool: Tool, wanted: str, seen: Iterable[Install]
) -> JobFailedError:
    versions = ", ".join(version.text for version in sorted({each.version for each in seen}))
    where = "in the job's container" if context.in_container else "on this worker"
    remedy = "" if context.in_container else f", or add its folder to the setting tools.{tool.name}"
    return JobFailedError(
        f"{tool.name} {wanted} is not installed {where} (found: {versions or 'none'}). "
        f"Install it{remedy}"
    )


def search(context: TaskContext, tool: Tool) -> Iterator[list[Install]]:
    """Those that the setting names, and then all the others."""
    env = _environment(context)
    setting = () if context.in_container else context.tools.get(tool.name, ())
    own = [f"$HOME{place[1:]}" if place.startswith("~/") else place for place in setting]
    others = [
        f"$AGENT_TOOLSDIRECTORY/{tool.cached_as}",
        *(glob.escape(folder) for folder in env.get("PATH", "").split(":")),
        *tool.places,
        *(f"{manager}/{tool.name}*/*" for manager in _MANAGERS),
    ]
    for places in (own, others):
        folders = (_expand(place, env) for place in places)
        yield look_in(context, tool, [folder for folder in folders if folder.startswith("/")])


def look_in(context: TaskContext, tool: Tool, folders: Sequence[str]) -> list[Install]:
    """Each glob may name the folder of the program, or the one above its bin."""
    if not folders:
        return []
    globs = [
        f"{folder}/{inner}{name}"
        for folder in dict.fromkeys(folders)
        for inner in ("bin/", "")
        for name in tool.programs
    ]
    listing = context.capture("sh", "-c", _EXPAND, "sh", *globs) or ""
    programs = dict.fromkeys(line for line in listing.splitlines() if line.startswith("/"))
    return [
        Install(version, Path(path))
        for program in programs
        for text, path in tool.probe(context, program)
        if (version := Version.parse(text))
    ]


def new_folder(context: TaskContext, name: str) -> Path:
    folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=context.temp))
    folder.chmod(0o755)
    return folder


def _environment(context: TaskContext) -> dict[str, str]:
    lines = (context.capture("env") or "").splitlines()
    return {name: value for name, _, value in (line.partition("=") for line in lines)}


def _expand(place: str, env: Mapping[str, str]) -> str:
    """Empty if its variable is not set."""
    if not place.startswith("$"):
        return place
    name, slash, rest = place[1:].partition("/")
    return f"{glob.escape(env[name])}{slash}{rest}" if env.get(name) else ""
