"""NodeTool, UseNode, GoTool and JavaToolInstaller."""

import glob
import re

from pipeyard.errors import JobFailedError
from pipeyard.formats.azure.tasks import installs, trees
from pipeyard.formats.azure.tasks.context import TaskContext
from pipeyard.formats.azure.tasks.extracting import extract
from pipeyard.formats.azure.tasks.inputs import Inputs
from pipeyard.formats.azure.tasks.versions import Spec

_SHARED_FOLDERS = ("/bin", "/usr/bin", "/usr/local/bin")


def _probe_node(context: TaskContext, program: str) -> list[tuple[str, str]]:
    text = context.capture(program, "-p", "process.version + ' ' + process.execPath")
    return re.findall(r"^v(\S+) (/.*)$", text or "", re.MULTILINE)


def _probe_go(context: TaskContext, program: str) -> list[tuple[str, str]]:
    # Left to itself, go answers for the version that go.mod asks for, and downloads it.
    alone = ("env", "GOTOOLCHAIN=local", "GOROOT=", program)
    version = re.search(r"go version go(\S+)", context.capture(*alone, "version") or "")
    root = re.search(r"^/.*", context.capture(*alone, "env", "GOROOT") or "", re.MULTILINE)
    return [(version[1], root[0])] if version and root else []


def _probe_java(context: TaskContext, program: str) -> list[tuple[str, str]]:
    text = context.capture(program, "-XshowSettings:properties", "-version") or ""
    found = dict(re.findall(r"^\s*java\.(version|home) = (.*)$", text, re.MULTILINE))
    if len(found) < 2:
        return []
    return [(_modern(found["version"]), found["home"].removesuffix("/jre"))]


def _modern(version: str) -> str:
    """Java 8 calls itself 1.8.0_392."""
    return version.removeprefix("1.").replace("_", ".")


_NODE = installs.Tool(
    "node",
    ("node",),
    "node/*/*",
    (
        "$NVM_DIR/versions/node/*",
        "$HOME/.nvm/versions/node/*",
        "$HOME/.volta/tools/image/node/*",
        "$HOME/.local/share/fnm/node-versions/*/installation",
        "/usr/local/n/versions/node/*",
        "/opt/homebrew/opt/node*",
    ),
    _probe_node,
)
_GO = installs.Tool(
    "go", ("go",), "go/*/*", ("/usr/local/go", "/usr/lib/go-*", "$HOME/sdk/go*"), _probe_go
)
_JAVA = installs.Tool(
    "java",
    ("java",),
    "Java*/*/*",
    (
        "$JAVA_HOME",
        "/usr/lib/jvm/*",
        "/opt/java/*",
        "$HOME/.sdkman/candidates/java/*",
        "/Library/Java/JavaVirtualMachines/*/Contents/Home",
    ),
    _probe_java,
)


def node_tool(context: TaskContext) -> None:
    inputs = Inputs(context)
    if inputs.choice("versionSource", ("spec", "fromFile"), "spec") == "fromFile":
        _use_node(context, inputs.existing("versionFilePath").read_text(errors="replace").strip())
    else:
        _use_node(context, inputs.text("versionSpec", default="6.x"))


def use_node(context: TaskContext) -> None:
    _use_node(context, Inputs(context).text("version", default="10.x"))


def _use_node(context: TaskContext, wanted: str) -> None:
    folder = installs.select(context, _NODE, Spec(wanted)).path.parent
    if str(folder) in _SHARED_FOLDERS:
        # Putting all of such a folder first would hide the tools that earlier steps chose.
        shared, folder = folder, installs.new_folder(context, "node")
        for name in ("node", "npm", "npx", "corepack"):
            (folder / name).symlink_to(shared / name)
    context.prepend_path(str(folder))


def go(context: TaskContext) -> None:
    inputs = Inputs(context)
    root = installs.select(context, _GO, Spec(inputs.text("version", default="1.10"))).path
    context.set_variable("GOROOT", str(root))
    for name in ("goPath", "goBin"):
        if value := inputs.text(name):
            context.set_variable(name.upper(), value)
    context.prepend_path(str(root / "bin"))


def java(context: TaskContext) -> None:
    inputs = Inputs(context)
    wanted = inputs.text("versionSpec", default="8")
    if inputs.text("jdkSourceOption").lower() == "localdirectory":
        home = _unpack_jdk(context).path
    else:
        home = installs.select(context, _JAVA, Spec(_modern(wanted))).path
    architecture = inputs.text("jdkArchitectureOption", default="x64")
    context.set_variable("JAVA_HOME", str(home))
    context.set_variable(f"JAVA_HOME_{wanted}_{architecture}".upper(), str(home))
    context.prepend_path(str(home / "bin"))


def _unpack_jdk(context: TaskContext) -> installs.Install:
    inputs = Inputs(context)
    archive = inputs.existing("jdkFile")
    destination = inputs.rooted(inputs.required("jdkDestinationDirectory"))
    if inputs.flag("cleanDestinationDirectory", default=True):
        trees.empty(destination, [archive])
    if inputs.flag("createExtractDirectory", default=True):
        destination /= archive.name.replace(".", "_")
    extract(context, archive, destination, overwrite=True)
    top = glob.escape(str(destination))
    found = installs.look_in(context, _JAVA, [top, f"{top}/*", f"{top}/*/Contents/Home"])
    if not found:
        raise JobFailedError(f"{archive} holds no Java that runs here")
    return found[0]
