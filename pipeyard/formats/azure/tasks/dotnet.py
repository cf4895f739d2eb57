"""UseDotNet."""

import re
from pathlib import Path

from pipeyard.errors import JobFailedError
from pipeyard.formats.azure.tasks import installs
from pipeyard.formats.azure.tasks.context import TaskContext
from pipeyard.formats.azure.tasks.failures import warn
from pipeyard.formats.azure.tasks.inputs import Inputs
from pipeyard.formats.azure.tasks.patterns import Patterns
from pipeyard.formats.azure.tasks.versions import Spec


def _probe_sdks(context: TaskContext, program: str) -> list[tuple[str, str]]:
    text = context.capture(program, "--list-sdks") or ""
    return re.findall(r"^(\S+) \[(/.*)/sdk\]", text, re.MULTILINE)


def _probe_runtimes(context: TaskContext, program: str) -> list[tuple[str, str]]:
    text = context.capture(program, "--list-runtimes") or ""
    return re.findall(r"^Microsoft\.NETCore\.App (\S+) \[(/.*)/shared/", text, re.MULTILINE)


_PLACES = (
    "$DOTNET_ROOT",
    "$HOME/.dotnet",
    "/usr/share/dotnet",
    "/usr/lib*/dotnet",
    "/usr/local/share/dotnet",
)
_SDK = installs.Tool("dotnet", ("dotnet",), "dotnet", _PLACES, _probe_sdks)
_RUNTIME = _SDK._replace(probe=_probe_runtimes)


def use_dotnet(context: TaskContext) -> None:
    inputs = Inputs(context)
    sdk = inputs.choice("packageType", ("sdk", "runtime"), "sdk") == "sdk"
    if sdk and inputs.flag("useGlobalJson"):
        root = _for_global_json(context, inputs.folder("workingDirectory"))
    elif wanted := inputs.text("version"):
        spec = Spec(wanted, previews=inputs.flag("includePreviewVersions"))
        version, root = installs.select(context, _SDK if sdk else _RUNTIME, spec)
        # One dotnet serves every SDK beside it, and only a global.json holds it to an older one.
        if sdk and (used := _in_use(context, root, inputs.rooted(""))) not in (None, version.text):
            warn(context, f"dotnet will use the SDK {used}; pin {version.text} in a global.json")
    else:
        context.say("No version is given, so dotnet is left as it is")
        return
    context.set_variable("DOTNET_ROOT", str(root))
    context.prepend_path(str(root))
    if home := context.capture("sh", "-c", 'printf %s "$HOME"'):
        context.prepend_path(f"{home}/.dotnet/tools")


def _for_global_json(context: TaskContext, top: Path) -> Path:
    """dotnet itself judges each file, as it knows the rules of rollForward."""
    pins = Patterns(["**/global.json"], top).files()
    if not pins:
        raise JobFailedError(f"useGlobalJson is set, but there is no global.json in {top}")
    seen: list[installs.Install] = []
    for found in installs.search(context, _SDK):
        for root in dict.fromkeys(install.path for install in found):
            if all(_in_use(context, root, pin.parent) for pin in pins):
                context.say(f"Using dotnet at {root}")
                return root
        seen += found
    raise installs.missing(context, _SDK, f"for {', '.join(map(str, pins))}", seen)


def _in_use(context: TaskContext, root: Path, folder: Path) -> str | None:
    text = context.capture(
        "sh", "-c", 'cd "$1" && "$2"/dotnet --version', "sh", f"{folder}", f"{root}"
    )
    return text.split()[-1] if text and text.strip() else None
